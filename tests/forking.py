"""The command as a real process, without the two seconds that its imports take."""

import multiprocessing
import os
import signal
import sys

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        "bayesweep.adaptive.methods",
        "bayesweep.cli",
        "bayesweep.execution.dispatch",
        "bayesweep.inference.findings",
        "bayesweep.report.terminal",
        "bayesweep.workflow.comparing",
        "bayesweep.workflow.reporting",
        "bayesweep.workflow.run",
        "scipy.stats",
        "xarray",
        "zarr",
    ]
)


class Forked:
    """As much of Popen as the tests use."""

    def __init__(self, *arguments):
        ours, theirs = _SERVER.Pipe()
        self._process = _SERVER.Process(target=_main, args=(theirs, dict(os.environ), *arguments))
        with ours:
            with theirs:
                self._process.start()
            self.pid = ours.recv()  # it now leads its group

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.returncode is not None, "waited in vain"

    def send_signal(self, number):
        os.kill(self.pid, number)


def _main(parent, environment, arguments, prelude, folder, out, err):
    import dask

    from bayesweep.cli import main

    os.setsid()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # also under nohup
    with parent:
        parent.send(os.getpid())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    dask.config.refresh()
    for stream, path in ((sys.stdout, out), (sys.stderr, err)):
        os.dup2(os.open(path, os.O_WRONLY), stream.fileno())
    sys.argv = ["bayesweep", *arguments]
    exec(prelude, {})
    main()
