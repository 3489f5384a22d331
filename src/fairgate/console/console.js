// Passkeys, and the few requests that change anything. Every other page is plain HTML.
"use strict";

const hex = (buffer) => [...new Uint8Array(buffer)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const sha256 = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
const random = () => crypto.getRandomValues(new Uint8Array(32));
// As Python writes JSON, which is how the ledger checks it.
const ascii = (value) =>
  JSON.stringify(value).replace(/[\u0080-\uffff]/g, (letter) => "\\u" + letter.charCodeAt(0).toString(16).padStart(4, "0"));

async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const answer = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await answer.text();
  const found = text.startsWith("{") ? JSON.parse(text) : { error: text };
  if (!answer.ok) throw new Error(found.error);
  return found;
}

// So that one device does not come to hold two approvers of a model.
const made = (model) => JSON.parse(localStorage.getItem(`passkeys of ${model}`) ?? "[]");
const causes = {
  NotAllowedError: "No passkey was used, so nothing was signed.",
  InvalidStateError: "This device already has a passkey for that model. Use it, or delete it first.",
};

const deeds = {
  post: async (fields) => fields,

  // The digest is worked out here, from the text that the page shows.
  async sign(fields) {
    const parts = ["fairgate statement", fields.kind, fields.model, fields.version, hex(await sha256(fields.content))];
    const publicKey = { challenge: await sha256(ascii(parts)), userVerification: "required" };
    const { response } = await navigator.credentials.get({ publicKey });
    return { ...fields, signature: [response.authenticatorData, response.clientDataJSON, response.signature].map(hex).join(".") };
  },

  async enrol() {
    const secret = location.hash.slice(1);
    const { model, name } = await post("./invitation", { secret });
    const publicKey = {
      challenge: random(),
      rp: { name: "fairgate" },
      user: { id: random(), name: `${name} (${model})`, displayName: name },
      pubKeyCredParams: [-7, -257].map((alg) => ({ type: "public-key", alg })),
      excludeCredentials: made(model).map((id) => ({ type: "public-key", id: new Uint8Array(id) })),
      authenticatorSelection: { residentKey: "required", userVerification: "required" },
    };
    const { response, rawId } = await navigator.credentials.create({ publicKey });
    localStorage.setItem("who", name);
    localStorage.setItem(`passkeys of ${model}`, JSON.stringify([...made(model), [...new Uint8Array(rawId)]]));
    return { secret, passkey: "passkey:" + hex(response.getPublicKey()) };
  },
};

for (const form of document.querySelectorAll("form[data-does]")) {
  const say = (text) => (form.querySelector("[role=status]").textContent = text);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      if (!isSecureContext) throw new Error("Passkeys need HTTPS, or an address on localhost.");
      const body = await deeds[form.dataset.does](Object.fromEntries(new FormData(form)));
      location.assign((await post(form.getAttribute("action"), body)).next);
    } catch (error) {
      say(causes[error.name] ?? error.message);
    }
  });
  if (form.dataset.does === "enrol") {
    post("./invitation", { secret: location.hash.slice(1) }).then(
      ({ model, name }) => say(`This link is for ${name}, as an approver of ${model}.`),
      (error) => say(error.message),
    );
  }
}

const who = localStorage.getItem("who");
for (const option of document.querySelectorAll('form[action="./review"] [name=who] option')) option.selected ||= option.value === who;
for (const link of who ? document.querySelectorAll('a[href="./awaiting"]') : []) link.search = new URLSearchParams({ who });
