"""A link with a delay: copies Ethernet frames both ways between two interfaces. Linux only.

    python benchmarks/delay.py SECONDS INTERFACE INTERFACE

lan.py runs this inside its namespaces, since many kernels are built without `tc`'s netem.
"""

import queue
import socket
import sys
import threading
import time

_EVERY_PROTOCOL = 3  # ETH_P_ALL
_SOL_PACKET, _PACKET_VNET_HDR = 263, 15
_LARGEST_FRAME = 1 << 17

Frames = queue.SimpleQueue[tuple[float, bytes]]  # each with the time at which it is due


def _open(interface: str) -> socket.socket:
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    # A veth leaves checksums and segmentation undone, and this header carries that across.
    end.setsockopt(_SOL_PACKET, _PACKET_VNET_HDR, 1)
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
    end.bind((interface, _EVERY_PROTOCOL))
    return end


def _receive(end: socket.socket, frames: Frames, seconds: float) -> None:
    while True:
        frame = end.recv(_LARGEST_FRAME)
        frames.put((time.monotonic() + seconds, frame))


def _send(end: socket.socket, frames: Frames) -> None:
    while True:
        due, frame = frames.get()
        time.sleep(max(0, due - time.monotonic()))
        end.send(frame)


if __name__ == "__main__":
    seconds, one, other = float(sys.argv[1]), _open(sys.argv[2]), _open(sys.argv[3])
    for source, destination in (one, other), (other, one):
        frames = Frames()
        threading.Thread(target=_receive, args=(source, frames, seconds)).start()
        threading.Thread(target=_send, args=(destination, frames)).start()
