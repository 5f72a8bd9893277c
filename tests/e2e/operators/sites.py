"""An operator written with kopf in its usual way. It keeps a ConfigMap with the pages of each Site.

As with most such operators, the status holds a phase and the handlers' results, and names no generation.
"""

from typing import Any

import kopf
import pykube


def config_map(name: str, namespace: str | None, pages: dict[str, str]) -> Any:
    api = pykube.HTTPClient(pykube.KubeConfig.from_env())
    return pykube.ConfigMap(
        api, {"metadata": {"name": name, "namespace": namespace}, "data": pages}
    )


@kopf.on.create("sites")
@kopf.on.update("sites")
def publish(
    spec: kopf.Spec, name: str, namespace: str | None, patch: kopf.Patch, **_: Any
) -> dict[str, int]:
    pages = spec["pages"]
    if "index.html" not in pages:
        message = "a site needs an index.html"
        patch.status.update(phase="Failed", message=message)
        raise kopf.PermanentError(message)

    if "theme" in spec and not config_map(spec["theme"], namespace, {}).exists():
        raise kopf.TemporaryError(f"the theme {spec['theme']} does not exist", delay=5)

    child = config_map(name, namespace, pages)
    kopf.adopt(child.obj)
    if child.exists():
        child.reload()
        child.patch({"data": dict.fromkeys(child.obj["data"]) | pages})
    else:
        child.create()
    patch.status.update(phase="Ready", message=None)
    return {"pages": len(pages)}


@kopf.on.delete("sites")
def withdraw(name: str, namespace: str | None, **_: Any) -> None:
    config_map(name, namespace, {}).delete()
