"""How a driver's workers find it, and prove that they are its own."""

import datetime
import ipaddress
import socket
import warnings

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security
from distributed.utils import get_ip

# A key lives as long as its driver. Its dates must only hold on a node whose clock is wrong.
_VALID = datetime.timedelta(days=3650)


def fallback_address() -> tuple[str, str] | None:
    """Return an interface and its address, if Dask would give out one that only this host reaches.

    It does so on a host that has no default route, and no name for its address.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if not ipaddress.ip_address(get_ip()).is_loopback:
            return None
    states = psutil.net_if_stats()
    for name, addresses in psutil.net_if_addrs().items():
        for each in addresses if name in states and states[name].isup else ():
            if each.family == socket.AF_INET and not ipaddress.ip_address(each.address).is_loopback:
                return name, each.address
    return None


def new_keys() -> tuple[Security, str]:
    """Return one new TLS key for a scheduler, its client and its workers, and its file's text.

    Dask's own temporary one is valid only from now, so a node whose clock is behind refuses it.
    """
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "bayesweep")])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number()
    ).not_valid_before(now - _VALID)
    signed = builder.not_valid_after(now + _VALID).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    certificate = signed.public_bytes(pem).decode()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode()
    roles = ("client", "scheduler", "worker")
    given = {f"tls_{role}_cert": certificate for role in roles}
    given |= {f"tls_{role}_key": private for role in roles}
    return Security(
        require_encryption=True, tls_ca_file=certificate, **given
    ), certificate + private
