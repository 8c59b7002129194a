"""A reflector, and a path that misbehaves to order, both on loopback."""

import queue
import select
import socket
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pathsure

LONGEST_S = 30


@contextmanager
def reflector(listen="127.0.0.1:0", **options):
    """Gives `address` and `port`, and afterwards `result` and `said`."""
    stop, said, running = threading.Event(), queue.Queue(), SimpleNamespace()

    def run():
        running.result = pathsure.reflect(listen, duration=LONGEST_S, stop=stop, say=said.put, **options)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        running.address = said.get(timeout=10).split()[-1]
        running.port = int(running.address.rpartition(":")[2])
        yield running
    finally:
        stop.set()
        thread.join()
        running.said = list(said.queue)


@contextmanager
def server(handle):
    """Gives the address of a socket that calls `handle(packet, source)` and sends its (delay, packet, to) triples."""
    stop = threading.Event()

    def run():
        outbox, end = [], time.monotonic() + LONGEST_S
        while not stop.is_set() and time.monotonic() < end:
            if select.select([udp], [], [], 0.002)[0]:
                outbox += [(time.monotonic() + delay, *rest) for delay, *rest in handle(*udp.recvfrom(2048))]
                outbox.sort(key=lambda item: item[0])
            while outbox and outbox[0][0] <= time.monotonic():
                udp.sendto(*outbox.pop(0)[1:])

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield f"127.0.0.1:{udp.getsockname()[1]}"
        finally:
            stop.set()
            thread.join()


@contextmanager
def relay(out=None, back=None):
    """A path to a reflector. `out` and `back` map a probe's number to the delays of its copies: none drops it."""
    sender = []

    def handle(packet, source):
        if source[1] == far.port:
            return [(delay, packet, sender[0]) for delay in (back or {}).get(int.from_bytes(packet[24:28]), [0])]
        sender[:] = [source]
        return [(delay, packet, ("127.0.0.1", far.port)) for delay in (out or {}).get(int.from_bytes(packet[:4]), [0])]

    with reflector() as far, server(handle) as address:
        yield address


def dropped(*numbers):
    return {number: [] for number in numbers}
