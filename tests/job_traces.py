"""Traces of a PyTorch job in which any fault can be planted. Times are in microseconds."""

from foreign import event, span, trace

A100 = {
    "id": 0, "name": "Test GPU", "computeMajor": 8, "computeMinor": 0, "numSms": 108,
    "maxThreadsPerMultiprocessor": 2048, "regsPerMultiprocessor": 65536, "warpSize": 32,
    "sharedMemPerMultiprocessor": 167936,
}  # fmt: skip


class Job:
    """One thread and one stream. Work starts once it is launched and the stream is free."""

    def __init__(self):
        self.events, self.now, self.free_at = [], 0, 0

    def call(self, name, duration):
        link = len(self.events) + 1
        self.events.append(span(name, self.now, duration, "cuda_runtime", 42, 43, correlation=link))
        self.now += duration
        return link

    def queue(self, name, duration, category, link, **args):
        start = max(self.now, self.free_at)
        place = {"device": 0, "stream": 7, "correlation": link}
        self.events.append(span(name, start, duration, category, 0, 7, **place, **args))
        self.free_at = start + duration

    def launch(self, name, duration, blocks=2000, registers=32, cost=10):
        shape = {"grid": [blocks, 1, 1], "block": [256, 1, 1], "registers per thread": registers}
        link = self.call("cudaLaunchKernel", cost)
        self.queue(name, duration, "kernel", link, **shape, **{"shared memory": 0})

    def copy(self, memory, size, duration):
        link = self.call("cudaMemcpyAsync", 10)
        self.queue(f"Memcpy HtoD ({memory} -> Device)", duration, "gpu_memcpy", link, bytes=size)

    def wait(self):
        self.call("cudaStreamSynchronize", max(self.free_at - self.now, 0) + 5)

    def work(self, name, duration):
        self.events.append(span(name, self.now, duration, "user_annotation", 42, 43))
        self.now += duration

    def step(self, number, start):
        name = f"ProfilerStep#{number}"
        self.events.append(span(name, start, self.now - start, "user_annotation", 42, 43))

    def reading(self, name, amount, unit=None):
        """Adds a counter reading, in the form that our own export writes."""
        about = {"device": 0, "unit": unit}
        time = max(self.now, self.free_at)
        self.events.append(event("C", name, time, 42, args={"value": amount}, counter=about))

    def save(self, name="job.json", rank=None):
        members = {"distributedInfo": {"rank": rank}} if rank is not None else {}
        return trace(name, self.events, schemaVersion=1, deviceProperties=[A100], **members)
