"""A review's server, used as its page uses it."""

import json
from contextlib import ExitStack, closing

from commands import leafedge
from field.camera.rigs import fetch, wait_for

from leafedge.field.review.session import review_page
from leafedge.field.server.server import Server


class Reviewer:
    def __init__(self, folder, bundle=None, crop=None, listen="0", check=None):
        with ExitStack() as stack:
            page = stack.enter_context(review_page(folder, bundle, crop, check))
            self.review = page.review
            self.server = stack.enter_context(closing(Server(listen, page.routes)))
            wait_for(lambda: not self.review.unexamined())
            self.close = stack.pop_all().close

    def fetch(self, *arguments, **headers):
        return fetch(self.server.port, *arguments, **headers)

    def get(self, path):
        status, body = self.fetch(path)
        assert status == 200, body
        return json.loads(body)

    def photos(self, show="all"):
        return self.get(f"/photos?show={show}")["photos"]

    def put(self, photo, choice, **headers):
        change = photo["id"], self.review.photos[photo["id"]].choice, choice or ""
        return self.fetch("/labels", "PUT", json.dumps({"changes": [change]}), **headers)

    def label(self, photo, choice):
        status, body = self.put(photo, choice)
        assert status == 200, body
        return json.loads(body)[0][2]


def classes_in(folder):
    """The photos per class that `train` and `adapt` would read."""
    (dataset,) = json.loads(leafedge("data", "inspect", folder, "--json").stdout)["datasets"]
    return dataset["classes"]
