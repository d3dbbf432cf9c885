// The page beside a server: signing in, and showing what the address names.

const POLL = 2000; // milliseconds between looks at the list, and between tries to reach the server

let watching = new AbortController();
let endedAs = null; // the status of the run on the screen, once its stream has ended

async function watch(signal) {
  for (let status = "running"; status === "running"; ) {
    let show;
    try {
      for await (const update of stream(pageRoute(), signal)) {
        const first = !show;
        (show ??= showRun())(update);
        if (first) setText($("problem"), "");
        if (first && document.activeElement === document.body) $("title").focus();
        status = update.status;
      }
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
    }
    if (status !== "running") return (endedAs = status);
    setText($("problem"), "The server does not answer. Trying again.");
    await new Promise((resolve) => setTimeout(resolve, POLL));
    signal.throwIfAborted();
  }
}

async function navigate() {
  watching.abort();
  const { signal } = (watching = new AbortController());
  endedAs = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.activeElement.blur();
  $("ask").hidden = $("run").hidden = true;
  $("past").open = matchMedia("(min-width: 50rem)").matches;
  document.title = "ray-agents";
  setText($("problem"), "");
  try {
    await listRuns();
    signal.throwIfAborted();
    $("unlock").hidden = true;
    $("sidebar").hidden = false;
    $("sign-out").hidden = !sessionStorage.getItem("key");
    await (currentRun() ? watch(signal) : offerQuestion());
    await listRuns();
  } catch (error) {
    report(error);
  }
}

// Runs start, end and are resumed elsewhere too.
async function keepListing() {
  if (!document.hidden && !$("sidebar").hidden) {
    const before = endedAs;
    const runs = await listRuns().catch((error) => error.status === 401 && askForKey());
    const shown = (runs || []).find(({ id }) => id === currentRun());
    if (shown && before && before === endedAs && shown.status !== endedAs) navigate();
  }
  setTimeout(keepListing, POLL);
}

function serve() {
  $("unlock").onsubmit = (event) => {
    event.preventDefault();
    const key = $("key").value.trim();
    if (!/^[!-~]+$/.test(key)) return askForKey(true); // no header could carry it
    sessionStorage.setItem("key", key);
    $("key").value = "";
    setText($("key-problem"), "");
    navigate();
  };
  $("sign-out").onclick = () => {
    sessionStorage.removeItem("key");
    history.replaceState(null, "", location.pathname);
    location.reload(); // so that nothing of this key's runs stays on the page
  };
  connectControls();
  (window.onhashchange = navigate)();
  setTimeout(keepListing, POLL);
}

// A click beside a panel closes it, and still reaches the citation or agent that it was meant for.
function closePanel({ target, currentTarget: panel, x, y }) {
  if (target !== panel && !target.matches(".close")) return;
  const holds = ({ left, right, top, bottom }) => left <= x && x <= right && top <= y && y <= bottom;
  const beside = target === panel ? [...document.querySelectorAll("main button:is(.cite, .agent)")] : [];
  const meant = beside.find((control) => holds(control.getBoundingClientRect()));
  panel.close();
  meant?.click();
}

$("agent").onclick = $("source").onclick = closePanel;
if (saved) showRun()(saved);
else serve();
