"""What the name of a hop says: whether it is an address, and whether it means anything outside its own network."""

import ipaddress
import re
from functools import lru_cache

# RFC 1918, carrier-grade NAT, link-local, loopback and DS-Lite; then their IPv6 counterparts.
_PRIVATE = re.compile(
    r"(?:10\.\d+\.\d+|192\.168\.\d+|172\.(?:1[6-9]|2\d|3[01])\.\d+|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])\.\d+"
    r"|169\.254\.\d+|127\.\d+\.\d+)\.\d+|192\.0\.0\.[0-7]|(?:f[cd][0-9a-f]{2}|fe[89ab][0-9a-f]):[0-9a-f:]+(?:%.+)?|::1"
    r"|_?gateway|localhost|[\w.-]+\.(?:lan|local|localdomain|localhost|home|home\.arpa|internal)|fritz\.box"
)
_BLOCK = re.compile(r"(\d+\.\d+)\.\d+\.\d+|([0-9a-f]{1,4}:[0-9a-f]{0,4}):[0-9a-f:]*")


def is_private(name: str) -> bool:
    """Whether many networks use this same address or local name, each for a machine of its own."""
    return _PRIVATE.fullmatch(name) is not None


def public_block(name: str) -> str | None:
    """The /16 or, in IPv6, the /32 of a public address; None for any other name."""
    found = _BLOCK.fullmatch(name)
    return found[1] or found[2] if found and not is_private(name) else None


def canonical(name: str) -> str:
    """One spelling for each IPv6 address, with IPv4-mapped ones as IPv4. Any other name is returned as it is."""
    if ":" not in name:
        return name
    return _canonical_ipv6(name)


@lru_cache(maxsize=1 << 16)
def _canonical_ipv6(name: str) -> str:
    try:
        address = ipaddress.IPv6Address(name)
    except ValueError:
        return name
    return str(address.ipv4_mapped or address)
