"""A worker under `dipserve serve`: `python -m dipserve_worker DEVICE SIBLINGS`."""

import os
import signal
import sys
import threading


def _stop_with_supervisor() -> None:
    os.read(0, 1)  # The supervisor holds the other end of this pipe, and never writes.
    os.kill(os.getpid(), signal.SIGTERM)


def _main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C while torch loads needs no traceback.
    threading.Thread(target=_stop_with_supervisor, daemon=True).start()

    from dipserve_models.task import TaskError
    from dipserve_store import logs
    from dipserve_store.settings import Settings

    from .worker import Worker

    logs.configure()
    try:
        worker = Worker(Settings(), device=sys.argv[1], siblings=int(sys.argv[2]))
    except TaskError as error:  # Its GPU has failed since the service started.
        sys.exit(str(error))
    worker.run()


if __name__ == "__main__":
    _main()
