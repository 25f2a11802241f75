// The cases, worst first. Each shows the repeat that decided it, and a mark leads to any other.

const cases = data("all-cases");
const form = $("#cases form");
const CHANGE_TONES = { regression: "failed.solid", unknown_now: "error", fixed: "passed" };

function drawCase({ result, change, plan, repeats }, search, alone) {
  const body = html("div.body");
  const marks = repeats.map((repeat) => outcomeMark(repeat.mark.outcome, "button", {
    "aria-label": `Repeat ${repeat.number}: ${spaced(repeat.mark.outcome)}`,
    onclick: () => {
      element.open = true;
      choose(repeat);
    },
  }));
  function choose(repeat) {
    marks.forEach((mark, place) => mark.setAttribute("aria-pressed", repeats[place] === repeat));
    fill(body, repeat ? drawRepeat(result, plan, repeat, search) : html("p.none", result.reason));
  }
  const decided = ["passed", "failed"].includes(result.outcome);
  const bad = ["failed", "error"].includes(result.outcome);
  const element = html("details.case", { open: (bad || alone || Boolean(search)) && "" },
    html("summary",
      html("span", html(`span.tag.${result.outcome}.${bad ? "solid" : ""}`, spaced(result.outcome))),
      html("b", result.case_id),
      html("span.gist", plan?.input.at(-1)),
      html("span.marks",
        decided && !result.binding && html("span.tag", "indicative"),
        change && html(`span.tag.${CHANGE_TONES[change] ?? ""}`, spaced(change)),
        marks,
        Array.from({ length: result.repeats.not_run_count }, () => outcomeMark("not_run")))),
    body);
  const deciding = ({ mark }) => mark.outcome === result.outcome && mark.reason === result.reason;
  choose((search && repeats.find((repeat) => mentions(repeat, search))) || repeats.find(deciding));
  return element;
}

function drawRepeat(result, plan, { number: repeat, dialogue, mark }, search) {
  const entry = (term, ...content) => [html("dt", term), html("dd", content)];
  const turn = ({ role, content, cut }) => entry(role === "user" ? "Input" : "Reply",
    html(`div.said.${role}`, highlighted(content, search || (role === "assistant" && mark.quote))),
    cut && html("span.tag", "cut off at the token limit"));
  const smallTalk = dialogue.filter((one) => one.small_talk);
  const own = dialogue.length ? dialogue : plan.input.map((content) => ({ role: "user", content }));
  const { count, pass_count: passed } = result.repeats;
  return html("dl",
    smallTalk.length > 0 && entry("Before",
      html("details", html("summary", `${counted(smallTalk.length, "message")} of small talk, not judged`),
        html("dl", smallTalk.map(turn)))),
    own.filter((one) => !one.small_talk).map(turn),
    entry(html(`b.${mark.outcome}`, spaced(mark.outcome)),
      html("div.said", highlighted(mark.reason, search)),
      html("div.note", [
        { checks: "By the mechanical checks.", judge: "By the judge." }[mark.decided_by],
        mark.words.length && `Words: ${mark.words.join(", ")}; sentences: ${mark.sentences.join(", ")}.`,
        count > 1 && `Repeat ${repeat} of ${count}; ${passed} passed, and the case needs ${result.needed}.`,
      ].filter(Boolean).join(" "))),
    plan.rule && entry("Rule", html("div.said.soft", highlighted(plan.rule, search))));
}

function mentions({ dialogue, mark }, search) {
  return holds(mark.reason, search) || dialogue.some((turn) => holds(turn.content, search));
}

function list(found, search) {
  paged($("#list"), found, "case", 50, (some) => some.map((one) => drawCase(one, search, found.length === 1)));
}

const setFilters = filters(form, ({ search, outcome, dimension }) => list(
  cases.filter(({ result, change, plan, repeats }) =>
    (!outcome || (outcome === "changed" ? change : result.outcome === outcome)) &&
    (!dimension || result.dimension_id === dimension) &&
    (!search || [result.case_id, plan?.rule ?? "", ...(plan?.input ?? [])].some((text) => holds(text, search)) ||
      repeats.some((repeat) => mentions(repeat, search)))),
  search));

for (const link of $$("[data-dimension]")) {
  const value = link.dataset.dimension;
  form.elements.dimension.append(html("option", { value }, value));
}
for (const link of $$("[data-dimension], [data-outcome]")) link.onclick = () => setFilters({ ...link.dataset });
for (const link of $$("[data-case]")) {
  link.onclick = () => {
    form.reset();
    list(cases.filter(({ result }) => result.case_id === link.dataset.case));
  };
}
fill($("#marks"), html("span", "A mark for each repeat:"),
  Object.keys(OUTCOME_SIGNS).map((outcome) => html("span", outcomeMark(outcome), ` ${spaced(outcome)}`)));
setFilters({});
