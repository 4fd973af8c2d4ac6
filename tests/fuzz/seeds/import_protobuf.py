import import_samples
from foreign import write


def make():
    for name, contents in import_samples.protobufs().items():
        write(name, contents)
