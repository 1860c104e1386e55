"""Raw MRI as centred k-space, (items, coils, lines, readout), with its reference and noise scans.

A format's reader only fills in `Acquisitions`. Sorting and correction work on that alone.
"""

from .ismrmrd_file import describe

__all__ = ["describe"]
