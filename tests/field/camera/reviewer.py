"""A review's server, used as its page uses it."""

import json

from commands import leafedge
from field.camera.rigs import fetch, wait_for

from leafedge import load
from leafedge.field.review.labelling import Review
from leafedge.field.review.page import ReviewPage
from leafedge.field.server.server import Server


class Reviewer:
    def __init__(self, folder, bundle=None, crop=None, listen="0"):
        self.review = Review(folder, bundle and load(bundle, threads=1), crop)
        self.server = Server(listen, ReviewPage(self.review, "leafedge adapt").routes)
        wait_for(lambda: len(set(self.review.progress())) == 1)

    def fetch(self, *arguments, **headers):
        return fetch(self.server.port, *arguments, **headers)

    def get(self, path):
        status, body = self.fetch(path)
        assert status == 200, body
        return json.loads(body)

    def photos(self, show="all"):
        return self.get(f"/photos?show={show}")["photos"]

    def put(self, photo, label, skipped=False, **headers):
        body = json.dumps({"label": label, "skipped": skipped})
        return self.fetch(f"/photos/{photo['id']}/label", "PUT", body, **headers)

    def label(self, photo, label, skipped=False):
        status, body = self.put(photo, label, skipped)
        assert status == 200, body
        return json.loads(body)["label"]

    def close(self):
        self.server.close()
        self.review.close()


def classes_in(folder):
    """The photos per class that `train` and `adapt` would read."""
    (dataset,) = json.loads(leafedge("data", "inspect", folder, "--json").stdout)["datasets"]
    return dataset["classes"]
