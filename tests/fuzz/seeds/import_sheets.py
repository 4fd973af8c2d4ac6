import import_samples
from foreign import write


def make():
    for name, contents in import_samples.sheets().items():
        write(name, contents)
