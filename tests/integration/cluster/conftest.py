import pytest
from cluster import api
from support import SOURCE

DEPLOY = SOURCE / "deploy/kubernetes"


@pytest.fixture(scope="session")
def installed():
    """The node, after the shipped manifests have been applied as they are."""
    api.request("PATCH", "/api/v1/nodes/node", {"metadata": {"labels": {"sandbar": "enabled"}}})
    api.kubectl("apply", "--validate=false", *(
        f"--filename={DEPLOY / name}.yaml" for name in ("runtime-class", "installer", "sessions")))
    installer = "/apis/apps/v1/namespaces/kube-system/daemonsets/sandbar-installer"
    api.eventually(lambda: api.get(installer)["status"].get("numberReady"), "the installer")


@pytest.fixture(autouse=True)
def kubelet_cleans_up(leaks):
    for pattern in api.KEPT:
        leaks.allow(pattern)
