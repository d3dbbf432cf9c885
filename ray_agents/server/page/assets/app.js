// The page beside a server: asking, watching, steering and past runs. Addresses are relative, so it can be mounted.

let watching = new AbortController();
const currentRun = () => encodeURIComponent(location.hash.slice(1));

async function request(path, body, signal) {
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  $("unlock").hidden = response.status !== 401;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

const call = async (path, body) => (await request(path, body)).json();

function guarded(action) {
  return async (event) => {
    event?.preventDefault();
    $("problem").hidden = true;
    if (event?.submitter) event.submitter.disabled = true; // or a double click would pay twice
    try {
      await action();
    } catch (error) {
      if (error.name === "AbortError") return;
      $("problem").textContent = error.message;
      $("problem").hidden = !$("unlock").hidden && !sessionStorage.getItem("key");
    } finally {
      if (event?.submitter) event.submitter.disabled = false;
    }
  };
}

async function listRuns() {
  const item = ({ id, question, status, started }) => {
    const when = new Date(started * 1000).toLocaleString([], { month: "short", day: "numeric" });
    const link = h("a", { href: `#${id}`, ariaCurrent: id === currentRun() ? "page" : null });
    link.append(h("span", {}, question), h("small", {}, h("i", { className: `dot ${status}` }), `${status} · ${when}`));
    return h("li", {}, link);
  };
  $("runs").replaceChildren(...(await call("page/runs")).map(item));
}

async function offerLevels() {
  const levels = (await call("v1/models")).data.filter((model) => model.effort);
  $("effort").replaceChildren(...levels.map(({ id }) => h("option", {}, id)));
  $("effort").onchange = () => ($("about").textContent = levels[$("effort").selectedIndex].description);
  $("effort").onchange();
  $("ask").hidden = false;
  $("question").focus();
}

// EventSource cannot send a key, so the stream is read by hand.
async function* updatesOf(id, signal) {
  const reader = (await request(`page/runs/${id}`, undefined, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

async function watch(id, signal) {
  for (let status = "running"; status === "running"; ) {
    let show;
    try {
      for await (const update of updatesOf(id, signal)) {
        const first = !show;
        (show ??= showRun(true))(update);
        if (first) $("title").focus();
        status = update.status;
        $("problem").hidden = true;
      }
    } catch (error) {
      if (!(error instanceof TypeError)) throw error; // that is how fetch reports a lost connection
    }
    if (status !== "running") break;
    Object.assign($("problem"), { textContent: "The server does not answer. Trying again.", hidden: false });
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
  await listRuns();
}

async function navigate() {
  watching.abort();
  const { signal } = (watching = new AbortController());
  $("ask").hidden = $("run").hidden = true;
  $("past").open = matchMedia("(min-width: 50rem)").matches;
  document.title = "ray-agents";
  await listRuns();
  signal.throwIfAborted();
  await (currentRun() ? watch(currentRun(), signal) : offerLevels());
}

function serve() {
  $("sidebar").hidden = false;
  $("unlock").onsubmit = guarded(() => {
    sessionStorage.setItem("key", $("key").value.trim());
    return navigate();
  });
  $("ask").onsubmit = guarded(async () => {
    const { id } = await call("v1/responses", { input: $("question").value, effort: $("effort").value, background: true });
    $("question").value = "";
    location.hash = id.replace("resp_", "");
  });
  $("question").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("ask").querySelector("button").click();
  };
  $("steer").onsubmit = guarded(async () => {
    const { reply } = await call(`page/runs/${currentRun()}/messages`, { text: $("note").value, to: $("to").value.trim() || null });
    $("delivery").textContent = reply;
    if (!reply.startsWith("Undelivered")) $("note").value = "";
  });
  $("cancel").onclick = guarded(() => confirm("Stop this run for good?") && call(`v1/responses/${currentRun()}/cancel`, {}));
  (window.onhashchange = guarded(navigate))();
}

const saved = JSON.parse($("saved").textContent);
if (saved) showRun(false)(saved);
else serve();
