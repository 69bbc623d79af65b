"""Uploading as Streamlit's own page does, whether or not the page shows a place to."""

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

SEND = """async ([session, megabytes]) => {
    const body = new FormData();
    body.append("file", new Blob([new Uint8Array(megabytes * 2 ** 20)]), "file.csv");
    const headers = {"X-Xsrftoken": document.cookie.match(/_streamlit_xsrf=([^;]+)/)[1]};
    const address = `/_stcore/upload_file/${session}/${crypto.randomUUID()}`;
    return (await fetch(address, {method: "PUT", body, headers})).status;
}"""


class Uploader:
    """Make it before the page is opened, since it listens for the id of the page's session."""

    def __init__(self, app):
        self.page, self.session = app.page, None
        self.page.on("websocket", lambda socket: socket.on("framereceived", self._listen))

    def send(self, megabytes=0):
        """The status with which the server answers."""
        assert self.session
        return self.page.evaluate(SEND, [self.session, megabytes])

    def _listen(self, frame):
        self.session = ForwardMsg.FromString(frame).new_session.initialize.session_id or self.session
