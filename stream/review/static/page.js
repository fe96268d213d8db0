// Whatever comes from a post is put on the page as text, never as markup.

const LOOK_AGAIN_MS = 2000;
const DECISIONS = { review: "Flagged", block: "Blocked", allow: "Allowed: a random check" };
const DONE = { abusive: "Sent: abusive.", fine: "Sent: fine.", skip: "Skipped.", undo: "Undone.", unskip: "" };
const KEYS = { a: "agree", d: "disagree", s: "skip", u: "undo" };
const PARAGRAPH = 2000;
const PART = /.{1,999}(?:\s|$)|.{1,1000}/gsu;
const TOWER = /(\p{M}{4})\p{M}+/gu;

const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
let name = localStorage.getItem("moderator") ?? "";
let shown = null;
let undoable = null;
let busy = false;
let looking = null;

async function step(action) {
  // A key pressed before the last one's answer is dropped: it would be about a case not yet seen.
  if (busy) return;
  main.ariaBusy = busy = true;
  try {
    const response = await fetch(new URL("step", location.origin + location.pathname), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ do: action, moderator: name, post: action === "undo" ? undoable : shown?.post }),
    });
    if (response.status === 400) show({ moderator: null });
    if (!response.ok) throw new Error((await response.text()).slice(0, 200));
    const state = await response.json();
    show(state);
    // It moves only with a verdict of this page's, so that U never takes back one that was not meant.
    if (!undoable || ["abusive", "fine", "undo"].includes(action)) undoable = state.undoable;
    if (state.stale) say(state.stale, true);
    else if (action !== "look") say(DONE[action]);
    else if ($("message").dataset.about === "look") say("");
  } catch (error) {
    const why = error instanceof TypeError ? "the server does not answer" : error.message;
    say(`${action === "look" ? "Cannot load the queue" : "Not confirmed, so try again"}: ${why}.`, true, action);
  } finally {
    main.ariaBusy = busy = false;
  }
}

function say(text, fault = false, about = "") {
  $("message").textContent = text;
  $("message").className = fault ? "fault" : "";
  $("message").dataset.about = about;
}

function show(state) {
  const known = Boolean(state.moderator);
  shown = state.case ?? null;
  $("welcome").hidden = known;
  $("rename").hidden = $("undo").hidden = $("waiting").hidden = !known;
  $("case").hidden = !shown;
  $("empty").hidden = !known || Boolean(shown);
  if (!known) return $("name").focus();

  if (!state.signed_in) localStorage.setItem("moderator", name);
  $("rename").textContent = state.moderator;
  $("rename").disabled = state.signed_in;
  const more = state.held_back ? `. The queue is full: ${state.held_back.toLocaleString()} more posts to come` : "";
  $("waiting").textContent = `${state.waiting.toLocaleString()} waiting${more}`;
  $("elsewhere").hidden = $("unskip").hidden = !state.waiting;
  if (shown) showCase(shown);
}

function showCase(item) {
  const sample = item.decision === "allow";
  $("case").classList.toggle("sample", sample);
  $("decision").textContent = DECISIONS[item.decision];
  $("copies").hidden = item.copies < 2;
  $("copies").textContent = `${item.copies}${item.more_copies ? " or more" : ""} copies`;
  $("risk").textContent = item.risk === null ? "not scored" : `risk ${item.risk.toFixed(2)}`;
  fill($("normalized"), item.normalized ? [item.normalized] : []);
  $("reasons").textContent = item.reasons.join(", ");
  $("categories").textContent = item.categories.join(", ");
  $("truncated").hidden = !item.truncated;
  const time = new Date(item.labelled_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const author = item.author ? [" by ", element("bdi", item.author)] : [];
  $("origin").replaceChildren(element("bdi", item.id), ...author, ` · ${time}`);
  label("agree", "Agree", sample ? "fine" : "abusive");
  label("disagree", "Disagree", sample ? "abusive" : "fine");

  const text = $("text");
  fill(text, item.pieces);
  const long = text.scrollHeight > text.clientHeight + 4;
  $("long").hidden = !long;
  text.scrollTop = (text.querySelector("mark")?.offsetTop ?? 0) - text.clientHeight / 3;
  // A long post takes the focus, so that the arrow keys scroll it.
  text.tabIndex = long ? 0 : -1;
  (long ? text : $("case")).focus({ preventScroll: true });
}

// Laying out one paragraph can take minutes (a letter with 100,000 accents, say), so a long text gets many.
function fill(box, pieces) {
  box.replaceChildren();
  let length = Infinity;
  pieces.forEach((piece, index) => {
    for (const part of piece.replace(TOWER, "$1").match(PART) ?? []) {
      if (length + part.length > PARAGRAPH) {
        box.append(element("p", ""));
        length = 0;
      }
      box.lastChild.append(index % 2 ? element("mark", part) : part);
      length += part.length;
    }
  });
}

function element(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

function label(id, word, verdict) {
  $(id).className = $(id).value = verdict;
  $(id).lastElementChild.textContent = `${word}: it is ${verdict}`;
}

for (const id of ["agree", "disagree", "skip", "unskip", "undo"]) {
  $(id).addEventListener("click", async (event) => {
    await looking;
    // The second half of a double click would judge a case that nobody has read.
    if (event.detail < 2) step($(id).value || id);
  });
}

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || !$("welcome").hidden) return;
  // On a keyboard without Latin letters, the keys in the same places.
  const letter = /^[^\0-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key;
  const button = $(KEYS[letter.toLowerCase()]);
  if (button && !button.closest("[hidden]")) button.click();
});

$("rename").addEventListener("click", () => {
  $("name").value = name;
  show({ moderator: null });
});

$("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  name = $("name").value.trim();
  undoable = null;
  step("look");
});

// A case on the page never changes under the moderator's fingers: only an empty page looks again.
setInterval(() => {
  if (!shown && !busy && $("welcome").hidden && !document.hidden) looking = step("look");
}, LOOK_AGAIN_MS);
step("look");
