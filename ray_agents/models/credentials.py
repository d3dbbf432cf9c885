"""A cloud's own credentials, through its auth library. Tokens are kept in memory, and nowhere else.

This runs on the caller's node, where the profiles and key files are. Workers ask it for each call's headers.
No metadata address is tried unless the user has set the cloud's own variable for that.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import anyio

from ray_agents.core.errors import ModelError
from ray_agents.core.host import Sign
from ray_agents.models.clouds import aws_region, google_credentials_file
from ray_agents.models.failures import one_line, secrets_in

Signer = Callable[[Sign], dict[str, str]]  # it blocks while it gets or refreshes a token

TOKEN_SECONDS = 30


def _azure() -> Signer:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    logging.getLogger("azure.identity").addHandler(logging.NullHandler())  # the error says the same
    chain = os.environ.get("AZURE_TOKEN_CREDENTIALS", "").strip().lower()
    asked = chain in ("prod", "managedidentitycredential") or os.environ.get("IDENTITY_ENDPOINT")
    credential = DefaultAzureCredential(
        **({} if asked else {"exclude_managed_identity_credential": True}),
        disable_instance_discovery="AZURE_AUTHORITY_HOST" in os.environ,  # it would ask the public cloud
    )
    token = get_bearer_token_provider(credential, "https://ai.azure.com/.default")
    return lambda call: {"authorization": f"Bearer {token()}"}


def _aws() -> Signer:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.session import Session

    session = Session()
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").strip().lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    if not (credentials := session.get_credentials()):
        raise LookupError("none were found")

    def sign(call: Sign) -> dict[str, str]:
        service = "bedrock-mantle" if "bedrock-mantle" in call.url else "bedrock"
        request = AWSRequest("POST", call.url, {"x-amz-content-sha256": call.digest})
        SigV4Auth(credentials.get_frozen_credentials(), service, aws_region(call.url)).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}

    return sign


def _google() -> Signer:
    import google.auth
    from google.auth import compute_engine
    from google.auth.transport.requests import Request

    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    if google_credentials_file():
        credentials, _ = google.auth.default(scopes)
    elif os.environ.get("GCE_METADATA_HOST"):
        credentials = compute_engine.Credentials(scopes=scopes)  # type: ignore[no-untyped-call]
    else:
        raise LookupError("none were found")

    def sign(call: Sign) -> dict[str, str]:
        headers: dict[str, str] = {}
        if not credentials.valid:
            credentials.refresh(partial(Request(), timeout=TOKEN_SECONDS))  # type: ignore[no-untyped-call]
        credentials.apply(headers)  # type: ignore[no-untyped-call]
        return headers

    return sign


@dataclass(frozen=True)
class Cloud:
    extra: str
    library: str
    variables: tuple[str, ...]  # how those that its library reads begin
    open: Callable[[], Signer]
    remedy: str

    @property
    def installed(self) -> bool:
        return all(map(find_spec, (self.library.partition(".")[0], self.library)))


CLOUDS = {
    "azure": Cloud(
        "azure",
        "azure.identity",
        ("AZURE_", "IDENTITY_", "MSI_"),
        _azure,
        "Set AZURE_OPENAI_API_KEY, or run `az login`. "
        "For a managed identity, set AZURE_TOKEN_CREDENTIALS=prod.",
    ),
    "bedrock": Cloud(
        "aws",
        "botocore",
        ("AWS_",),
        _aws,
        "Set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run `aws sso login`. "
        "For an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false.",
    ),
    "vertex": Cloud(
        "google",
        "google.auth",
        ("GOOGLE_", "CLOUDSDK_", "GCE_"),
        _google,
        "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`. "
        "For the machine's service account, set GCE_METADATA_HOST=metadata.google.internal.",
    ),
}

_signers: dict[str, tuple[dict[str, str], Signer]] = {}  # by provider, with the variables that made each
_signing = threading.Lock()  # so that one call refreshes a token, and the others wait for it


def variables_for(provider: str) -> dict[str, str]:
    """The caller's settings for a cloud. An actor has neither its environment nor its working folder."""
    found = {name: value for name, value in os.environ.items() if name.startswith(CLOUDS[provider].variables)}
    paths = (name for name in found if name.endswith(("_FILE", "_PATH", "APPLICATION_CREDENTIALS")))
    return found | {name: str(Path(found[name]).expanduser().absolute()) for name in paths if found[name]}


async def sign(call: Sign) -> dict[str, str]:
    """The headers that authorise one request. Raises `ModelError`."""
    return await anyio.to_thread.run_sync(_sign, call, abandon_on_cancel=True)


def _sign(call: Sign) -> dict[str, str]:
    provider = call.model.provider
    cloud = CLOUDS[provider]
    with _signing, _environment(cloud, call.environment):
        made_with, signer = _signers.get(provider, (None, None))
        has_worked = made_with == call.environment
        try:
            if not (signer and has_worked) or call.afresh:
                signer = cloud.open()
            headers = signer(call)
        except Exception as error:  # each library has errors of its own, and lets its HTTP client's through
            cause = one_line(str(error) or type(error).__name__, [*secrets_in(call.environment).values()])
            message = f"{call.model.name} could not get credentials ({cause}). {cloud.remedy}"
            raise ModelError(message, "unavailable" if has_worked else "denied") from None
        _signers[provider] = call.environment, signer
        return headers


@contextmanager
def _environment(cloud: Cloud, wanted: dict[str, str]) -> Iterator[None]:
    """The libraries read only the process's environment. In the caller's own, this changes nothing."""

    def become(values: dict[str, str]) -> dict[str, str]:
        before = {name: value for name, value in os.environ.items() if name.startswith(cloud.variables)}
        for name in before.keys() - values.keys():
            del os.environ[name]
        os.environ.update(values.items() - before.items())
        return before

    before = become(wanted)
    try:
        yield
    finally:
        become(before)
