// Asks twice a second for the rounds that are new. The server does the filtering.

const POLL_MILLISECONDS = 500;
const FIRST_ROUNDS = 30;
const form = $("form");
const feed = $("#feed");
const drawn = new Map();

/** What this page has of the feed. It is replaced when the filters change, which voids an answer on its way. */
let have = { latest: FIRST_ROUNDS };

const address = (page, query) => `${page}?${new URLSearchParams(query)}`;

async function get(page, query = {}) {
  const response = await fetch(address(page, query)).catch(() => {
    throw new Error("The monitor does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Leaves an element alone while its data stays the same, so that an open menu stays open. */
function redraw(element, value, draw) {
  const text = JSON.stringify(value);
  if (drawn.get(element) !== text) fill(element, draw());
  drawn.set(element, text);
}

function offer(name, options) {
  const select = form.elements[name];
  const chosen = select.value;
  redraw(select, options, () =>
    options.map(([value, text]) => html("option", { value, selected: value === chosen && "" }, text)));
  if (select.value !== chosen) have = { latest: FIRST_ROUNDS };
}

function say(text, tone = "") {
  redraw($("#state"), text, () => html(tone ? `b.${tone}` : "span", text));
}

function drawProgress(experiment, { episode_id: episode, turn, rounds, phase, names }) {
  const memory = ([seat, name]) =>
    html(`a.${seat}`, { href: address("memory.html", { experiment, episode, seat }), target: "_blank" }, name);
  return html("li",
    html("b", episode),
    html("progress", { value: turn, max: rounds }),
    html("span", turn === rounds ? `Finished, ${counted(rounds, "round")}` : `Round ${turn} of ${rounds} · ${phase}`),
    turn > 0 && html("span.memories", "Memory of", Object.entries(names).map(memory)));
}

function drawEpisodes({ experiment, episode }, progress) {
  const shown = progress.filter((one) => !episode || one.episode_id === episode);
  redraw($("#progress"), [experiment, shown], () => shown.map((one) => drawProgress(experiment, one)));
  offer("episode", [["", "All"], ...progress.map((one) => [one.episode_id, one.episode_id])]);
  offer("speaker", [["", "Anyone"], ...Object.entries(progress[0]?.names ?? {})]);
  for (const name of ["episode", "speaker", "kind"]) form.elements[name].parentElement.hidden = !progress.length;
}

/** Keeps to the end of the feed, unless the reader has scrolled away from it. */
function drawRounds({ search, episode }, answer) {
  const anew = answer.stamp !== have.stamp;
  const fromEnd = feed.scrollHeight - feed.scrollTop;
  const atEnd = fromEnd < feed.clientHeight + 40;
  if (anew) {
    fill($("#rounds"));
    $("#earlier").hidden = !answer.has_earlier;
  }
  for (const round of answer.rounds) $("#rounds").append(drawRound(round, search, !episode && round.episode_id));
  if (anew && have.latest > FIRST_ROUNDS) feed.scrollTop = feed.scrollHeight - fromEnd;
  else if (anew || (atEnd && answer.rounds.length)) feed.scrollTop = feed.scrollHeight;
}

async function refresh() {
  const experiments = await get("experiments.json");
  offer("experiment", experiments.map((name) => [name, name]));
  if (!experiments.length) return say("No experiment yet. It will appear here when get_response.py starts.");
  const [had, wanted] = [have, Object.fromEntries(new FormData(form))];
  const answer = await get("rounds.json", { ...wanted, ...had });
  if (have === had) drawEpisodes(wanted, answer.progress);
  if (have !== had) return;
  fill($("h1"), wanted.experiment.split("/")[0]);
  Object.assign($("#report"), {
    hidden: !answer.has_report,
    href: address("report.html", { experiment: wanted.experiment }),
  });
  drawRounds(wanted, answer);
  have = { latest: had.latest, stamp: answer.stamp, seen: answer.seen };
  say($("#rounds").childElementCount ? "Following the logs" : "Following the logs; nothing fits so far");
}

const refreshOrSayWhy = () => refresh().catch((error) => say(error.message, "error"));

function startAgain(latest) {
  have = { latest };
  refreshOrSayWhy();
}

async function poll() {
  await refreshOrSayWhy();
  setTimeout(poll, POLL_MILLISECONDS);
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = ({ target }) => {
  if (target.name === "experiment") form.elements.kind.selectedIndex = 0;
  startAgain(FIRST_ROUNDS);
};
$("#earlier").onclick = () => startAgain(2 * Math.max(have.latest, $("#rounds").childElementCount));
poll();
