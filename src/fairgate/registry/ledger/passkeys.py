"""Signatures that a browser's passkey made (WebAuthn), checked with nothing but its public key."""

import base64
import hashlib
import json
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

PREFIX = "passkey:"
_FLAGS, _PRESENT_AND_VERIFIED = 32, 0b101


class Assertion(NamedTuple):
    """Written as its three parts in hexadecimal, with dots between them."""

    authenticator_data: bytes
    client_data: bytes
    signature: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        authenticator_data, client_data, signature = map(bytes.fromhex, text.split("."))
        return cls(authenticator_data, client_data, signature)

    def said(self, field: str) -> object:
        """By the browser."""
        found = json.loads(self.client_data)
        return found.get(field) if isinstance(found, dict) else None


def public_key(public: str) -> ec.EllipticCurvePublicKey | rsa.RSAPublicKey:
    """ValueError if it is none that passkeys use."""
    try:
        key = serialization.load_der_public_key(bytes.fromhex(public.removeprefix(PREFIX)))
    except UnsupportedAlgorithm:
        raise ValueError from None
    if not isinstance(key, ec.EllipticCurvePublicKey | rsa.RSAPublicKey):
        raise ValueError
    return key


def is_asserted(public: str, digest: str, signature: str) -> bool:
    """Whether the key's holder, once their device had checked who they were, signed this digest."""
    try:
        assertion, key = Assertion.parse(signature), public_key(public)
        signed = assertion.authenticator_data + hashlib.sha256(assertion.client_data).digest()
        if isinstance(key, rsa.RSAPublicKey):
            key.verify(assertion.signature, signed, padding.PKCS1v15(), hashes.SHA256())
        else:
            key.verify(assertion.signature, signed, ec.ECDSA(hashes.SHA256()))
        challenge = base64.urlsafe_b64encode(bytes.fromhex(digest)).decode().rstrip("=")
        is_verified = assertion.authenticator_data[_FLAGS] & _PRESENT_AND_VERIFIED == _PRESENT_AND_VERIFIED
        return is_verified and (assertion.said("type"), assertion.said("challenge")) == ("webauthn.get", challenge)
    except (InvalidSignature, ValueError, IndexError):
        return False
