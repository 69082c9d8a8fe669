"""A small program that opens a loopback port in a sandbox, hands it to the engine, and then becomes the command.

    listener.py UNIX_SOCKET PORT PROGRAM [ARGUMENT...]

The engine accepts the connections itself, so no process stays behind to relay them.
"""

import _signal  # type: ignore[import-not-found]
import _socket  # `socket` and `signal` would double the time that this takes
import os
import sys


def main(engine: str, port: str, *argv: str) -> None:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(1024)
    descriptor = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))
    _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM).sendmsg([b"!"], [descriptor], 0, engine)
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and the command would inherit that
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
