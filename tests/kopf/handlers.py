"""A healthy kopf operator for Parcels. Its create and update handlers fail once and then succeed.

CALLS names the file that gets a line of JSON for each handler call.
STORAGE says where kopf keeps its records, and PEER_LIFETIME how long a peer counts as alive.
"""

import dataclasses
import json
import os

import kopf

PARCELS = ("example.org", "v1", "parcels")


def annotations(progress_prefix, **diff_base):
    return (
        kopf.AnnotationsProgressStorage(prefix=progress_prefix),
        kopf.AnnotationsDiffBaseStorage(**diff_base),
    )


STORAGES = {
    "CustomPrefix": annotations("parcels.example.org", prefix="parcels.example.org"),
    "UnmarkedPrefix": annotations("kopf.example.org", prefix="kopf.example.org"),
    "TwoPrefixes": annotations("progress.example.org", prefix="kopf.example.net", key="seen"),
    "Status": (kopf.StatusProgressStorage(), kopf.StatusDiffBaseStorage()),
}


@kopf.on.login()
def log_in(**arguments):
    # From 3.13 on, Python wants extensions that the tests' throwaway certificates lack.
    connection = kopf.login_with_kubeconfig(**arguments)
    return dataclasses.replace(connection, ca_path=None, insecure=True)


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.peering.lifetime = int(os.environ["PEER_LIFETIME"])
    # On a busy machine, kopf would give up waiting for its own write and call a handler twice.
    settings.persistence.consistency_timeout = 30
    if os.environ["STORAGE"] != "Default":
        progress, diff_base = STORAGES[os.environ["STORAGE"]]
        settings.persistence.progress_storage = progress
        settings.persistence.diffbase_storage = diff_base


def record(reason, namespace, name, spec, retry, **_):
    call = f"{reason.value} of size {spec['size']}, attempt {retry + 1}"
    with open(os.environ["CALLS"], "a", encoding="utf-8") as calls:
        print(json.dumps({"namespace": namespace, "name": name, "call": call}), file=calls)


@kopf.on.create(*PARCELS)
@kopf.on.update(*PARCELS)
async def packed(spec, retry, **arguments):
    """kopf stores the result in `status.packed`."""
    record(spec=spec, retry=retry, **arguments)
    if retry == 0:
        raise kopf.TemporaryError("the first attempt always fails", delay=0.2)
    return spec["size"]


@kopf.on.delete(*PARCELS)
async def unpacked(**arguments):
    """With this handler, kopf puts its finalizer on each object."""
    record(**arguments)
