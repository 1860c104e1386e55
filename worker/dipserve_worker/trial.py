"""Tries devices for `dipserve serve`: `python -m dipserve_worker.trial NAME...`.

It prints, as JSON, the working devices that the names stand for, or the fault of one that fails.
"""

import json
import sys

from dipserve_models import hardware
from dipserve_models.task import TaskError
from dipserve_store import logs


def _main() -> None:
    logs.configure()
    try:
        devices = [each for name in sys.argv[1:] for each in hardware.working_devices(name)]
    except TaskError as error:
        print(json.dumps({"fault": error.message}))
    else:
        print(json.dumps({"devices": devices}))


if __name__ == "__main__":
    _main()
