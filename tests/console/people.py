"""Someone at a browser of their own, with a virtual authenticator."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.cards.test_browser import DESKTOP

_DEVICE = {"hasResidentKey": True, "hasUserVerification": True, "isUserVerified": True}


class Person:
    def __init__(self, browser, site, model):
        self.site, self.model, self.complaints = site, model, []
        self.page = page = browser.new_context(viewport=DESKTOP).new_page()
        page.on("pageerror", lambda error: self.complaints.append(error))
        page.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(site) or self.complaints.append(request.url))
        page.on("console", lambda said: "Content Security Policy" in said.text and self.complaints.append(said.text))
        device = page.context.new_cdp_session(page)
        device.send("WebAuthn.enable")
        options = {"protocol": "ctap2", "transport": "internal", **_DEVICE}
        device.send("WebAuthn.addVirtualAuthenticator", {"options": options})

    @property
    def text(self):
        return self.page.inner_text("body")

    def open(self, path, **query):
        self.page.goto(f"{self.site}/{path}?{urlencode({'model': self.model} | query)}")
        return self

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()
        return self

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).click()
        return self

    def enrol(self, link):
        self.page.goto(link)
        return self.press("Make my passkey")

    def review(self, reason=""):
        if reason:
            self.page.fill("[name=reason]", reason)
        return self.press("See what will be signed")

    def sign(self, reason=""):
        return self.review(reason).press("Sign with my passkey")

    def consent(self):
        self.open("awaiting").page.locator(f"a[href*='{self.model}'][href*=consent]").first.click()
        return self.sign()

    def refusal(self):
        """Why the server does not take their signature on the page that is open."""
        with self.page.expect_response("**/enter") as answer:
            self.page.get_by_role("button", name="Sign with my passkey").click()
        assert not answer.value.ok
        expect(self.page.get_by_role("status")).to_have_text(said := answer.value.json()["error"])
        return said

    def signed_but_unsent(self):
        """What the page would post."""
        self.page.route("**/enter", lambda route: route.abort())
        with self.page.expect_request("**/enter") as request:
            self.page.get_by_role("button", name="Sign with my passkey").click()
        expect(self.page.get_by_role("status")).not_to_be_empty()
        self.page.unroute("**/enter")
        return request.value.post_data_json
