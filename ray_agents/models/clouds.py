"""Where Azure, Bedrock and Vertex serve a model. They speak the protocols of the models' makers."""

import json
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ray_agents.core.errors import UsageError

_ROUTE = re.compile(r"/(?:openai|anthropic)(?:/v1|/deployments/[^/]+)?$")
_AWS_HOST = re.compile(r"bedrock-(?:runtime|mantle)(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.")


def family(model: str) -> str:
    """A model's name without what a cloud adds to it: `us.anthropic.claude-x-v1:0` is a `claude-x`."""
    name = re.sub(r"^(?:[a-z-]+\.)?(?:anthropic|openai)\.", "", model.rpartition("/")[2].lower())
    return re.sub(r"-v\d+:\d+$", "", name).replace("@", "-")


def is_claude(model: str) -> bool:
    return "claude" in family(model)


def azure_url(model: str, given: str | None) -> str:
    if not given:
        raise UsageError(
            f"azure/{model} needs its resource's address: "
            "set AZURE_OPENAI_ENDPOINT to https://RESOURCE.openai.azure.com."
        )
    if is_claude(model):
        given = given.replace(".openai.azure.com", ".services.ai.azure.com")
    return _with_route(given, model)


def bedrock_url(model: str, given: str | None) -> str:
    return _with_route(given or f"https://bedrock-runtime.{aws_region('')}.amazonaws.com", model)


def vertex_url(model: str, given: str | None) -> str:
    if given and (complete := re.match(r".*/projects/[^/]+/locations/[^/]+", given)):
        return complete[0]
    names = (
        ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"],
        ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"],
    )
    project, location = (_setting(*(pair[::-1] if is_claude(model) else pair)) for pair in names)
    project, location = project or _project_of_credentials(), (location or "global").lower()
    if not project:
        raise UsageError(f"vertex/{model} needs a project: set GOOGLE_CLOUD_PROJECT.")
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    root = given or f"https://{hosts.get(location, f'{location}-aiplatform')}.googleapis.com"
    return f"{re.sub(r'/v1$', '', root)}/v1/projects/{project}/locations/{location}"


def aws_region(url: str) -> str:
    """The region that `url` names, or else the user's."""
    if host := _AWS_HOST.search(url):
        return host[1]
    region = _setting("AWS_REGION", "AWS_DEFAULT_REGION")
    if not region and find_spec("botocore"):
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session

        with suppress(BotoCoreError):
            region = Session().get_config_variable("region")
    if not region:
        raise UsageError("Bedrock needs a region: set AWS_REGION, such as us-east-1.")
    return region.lower()


def google_credentials_file() -> Path | None:
    """The file of Application Default Credentials: the one that is named, or the one that gcloud wrote."""
    if named := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return Path(named)
    usual = Path(os.environ.get("APPDATA") or Path.home() / ".config", "gcloud")
    file = Path(os.environ.get("CLOUDSDK_CONFIG") or usual, "application_default_credentials.json")
    return file if file.is_file() else None


def _project_of_credentials() -> str | None:
    with suppress(OSError, ValueError, AttributeError):
        if file := google_credentials_file():
            stated = json.loads(file.read_bytes())
            return str(stated.get("project_id") or stated.get("quota_project_id") or "")
    return None


def _with_route(url: str, model: str) -> str:
    """Any other address that ends in /v1 is a gateway's, and is complete."""
    if url.endswith("/v1") and not _ROUTE.search(url):
        return url
    return f"{_ROUTE.sub('', url)}/{'anthropic' if is_claude(model) else 'openai'}/v1"


def _setting(*variables: str) -> str | None:
    """The first that is set. It becomes part of an address."""
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"\w[\w.:-]*" if "PROJECT" in variable else r"[\w-]+", value, re.ASCII):
                raise UsageError(f"{variable} is {value!r:.60}. Give its id, which has no spaces or slashes.")
            return value
    return None
