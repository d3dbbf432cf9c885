// Calls to the server. Addresses are relative, so it can be mounted. A saved page has its run in `saved`.

const saved = JSON.parse($("saved").textContent);
const currentRun = () => encodeURIComponent(location.hash.slice(1));
const pageRoute = (rest = "") => `page/runs/${currentRun()}${rest}`;
const apiRoute = (rest = "") => `v1/responses/${currentRun()}${rest}`;

class Unreachable extends Error {
  message = "The server does not answer. Check that it is running.";
}

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, { body, method = body ? "POST" : "GET", signal } = {}) {
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal }).catch(lost);
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null); // a proxy may answer with a page of its own
  if (!refusal?.error && response.status >= 500) throw new Unreachable();
  throw new Refused(response.status, refusal?.error?.message ?? `The server refused (HTTP ${response.status}).`);
}

function lost(error) {
  throw error.name === "AbortError" ? error : new Unreachable();
}

const call = async (path, body) => (await request(path, { body })).json();
const fetchFile = async (name, path, body) => download(name, await (await request(path, { body })).blob());

// EventSource cannot send a key, so the stream is read by hand.
async function* stream(path, signal) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read().catch(lost)).done; ) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

// Makes a handler of `action`. A failure is shown in `place`, and the control waits until it is done.
function guarded(action, place = $("problem")) {
  let busy = false; // or a double click would pay twice
  return async (event) => {
    event?.preventDefault();
    if (busy && event) return;
    busy = true;
    setText(place, "");
    try {
      await action(event);
    } catch (error) {
      report(error, place);
    } finally {
      busy = false;
    }
  };
}

function report(error, place = $("problem")) {
  if (error.status === 401) return askForKey();
  if (error.name === "AbortError") return;
  setText(place, error.message);
  place.scrollIntoView({ block: "nearest" });
}

function askForKey(refused = sessionStorage.getItem("key")) {
  sessionStorage.removeItem("key");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  $("ask").hidden = $("run").hidden = $("sidebar").hidden = true;
  $("unlock").hidden = false;
  if (refused) setText($("key-problem"), "This server does not accept that key. Check it, or ask whoever runs the server.");
  $("key").select();
  $("key").focus();
}
