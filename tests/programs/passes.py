"""passes.py LIBCUPTI CHIP METRIC...: prints how many passes the real host library schedules."""

import ctypes
import sys
from pathlib import Path

library, chip, *metrics = sys.argv[1:]
ctypes.CDLL(Path(library).with_name("libnvperf_host.so"))
cupti = ctypes.CDLL(library)


def call(name, *fields):
    """Calls CUPTI with a struct of words: its size, a null, and the fields. Returns the last
    field."""
    words = (ctypes.c_size_t * (len(fields) + 2))(8 * (len(fields) + 2), 0, *fields)
    result = getattr(cupti, f"cuptiProfilerHost{name}")(words)
    assert result == 0, f"{name} gave {result}"
    return words[-1]


chip_name = ctypes.create_string_buffer(chip.encode())
names = (ctypes.c_char_p * len(metrics))(*map(str.encode, metrics))
host = call("Initialize", 0, ctypes.addressof(chip_name), 0, 0)
call("ConfigAddMetrics", host, ctypes.addressof(names), len(names))
image = ctypes.create_string_buffer(call("GetConfigImageSize", host, 0))
call("GetConfigImage", host, len(image), ctypes.addressof(image))
print(call("GetNumOfPasses", len(image), ctypes.addressof(image), 0))
