"use strict";
// Every text goes into the page as a text node, never as markup.
const { items, members, noAnswer, findings } = JSON.parse(document.getElementById("item-data").textContent);
const PAGE_SIZE = 20;
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const form = document.getElementById("filters");
const everyRow = items.source_id.map((_, row) => row);
const searchable = [];
let matches = everyRow;
let page = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

const tag = (text, tone = "") => element("span", `tag ${tone}`, text);
const votersFor = (row, code) => members.filter((_, place) => items.votes[row][place] === code);

function searchText(row) {
  const kinds = (findings[row] ?? []).map(([kind]) => kind);
  const parts = [items.source_id[row], items.question_id[row], items.question[row], ...items.options[row], ...kinds];
  return (searchable[row] ??= parts.join("\n").toLowerCase());
}

function optionRow(row, text, place) {
  const isKey = place === items.answer_index[row];
  const { origin, writer, verdict } = items.option_kinds[items.option_kind[row][place]];
  const count = votersFor(row, LETTERS[place]).length;
  const bar = element("i", isKey ? "good" : "faint");
  bar.style.width = `${(100 * count) / members.length}%`;
  const originTag = origin === "source" ? null : tag(origin, "full");
  if (originTag && writer) originTag.title = `Written by ${writer}`;
  const tags = [
    isKey ? tag("key", "good") : null,
    originTag,
    verdict === "doubted" ? tag("doubted by the judge", "warn") : null,
    verdict === "unverified" && origin === "generated" ? tag("unverified", "warn") : null,
  ];
  return element(
    "tr",
    isKey ? "key" : "",
    element("td", "", LETTERS[place]),
    element("td", "", element("span", "text", text), ...tags),
    element("td", "plot", element("div", "", count ? bar : null)),
    element("td", "n", count ? String(count) : ""),
  );
}

function ballots(row) {
  const lines = [...new Set(items.votes[row])]
    .sort()
    .map((code) => element("p", "text", `${noAnswer[code] ?? code}: ${votersFor(row, code).join(", ")}`));
  const silent = [...items.votes[row]].filter((code) => code in noAnswer).length;
  const summary = `${items.right[row]} of ${members.length} members right${silent ? `, ${silent} with no answer` : ""}`;
  return element("details", "", element("summary", "", summary), ...lines);
}

function card(row) {
  const status = items.review_status[row];
  const about = [
    element("span", "", `${items.source_id[row]} (question_id ${items.question_id[row]})`),
    items.category[row] ? element("span", "", items.category[row]) : null,
    items.hard[row] ? tag("hard", "hard") : items.hard[row] === null ? tag("undecided") : null,
    status === "unreviewed" ? null : status === "pending" ? tag("awaiting review", "warn") : tag(status, "good"),
  ];
  return element(
    "article",
    "",
    element("div", "about", ...about),
    element("div", "question text", items.question[row]),
    element("table", "", ...items.options[row].map((text, place) => optionRow(row, text, place))),
    items.doubt[row] ? element("p", "text", `Flagged: ${items.doubt[row]}`) : null,
    ...(findings[row] ?? []).map(([kind, detail]) => element("p", "text", `${kind}: ${detail}`)),
    ballots(row),
  );
}

function show() {
  const first = page * PAGE_SIZE;
  const rows = matches.slice(first, first + PAGE_SIZE);
  const [from, to, total] = [first + 1, first + rows.length, matches.length].map((each) => each.toLocaleString("en"));
  document.getElementById("found").replaceChildren(...rows.map(card));
  for (const pager of document.querySelectorAll(".pager")) {
    const [count, previous, next] = pager.children;
    count.textContent = rows.length ? `${from} to ${to} of ${total}` : "No item matches.";
    previous.disabled = page === 0;
    next.disabled = first + PAGE_SIZE >= matches.length;
  }
}

function filter() {
  const { query, subset, category, review, order } = form.elements;
  const words = [...query.value.toLowerCase().matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
  const wanted = [
    [items.hard, subset.value],
    [items.category, category.value],
    [items.review_status, review.value],
  ].flatMap(([column, value]) => (value ? [[column, JSON.parse(value)]] : []));
  matches = everyRow.filter(
    (row) => wanted.every(([column, value]) => column[row] === value) && words.every((word) => searchText(row).includes(word)),
  );
  if (order.value === "suspect") matches.sort((one, other) => items.suspicion[other] - items.suspicion[one]);
  if (order.value === "right") matches.sort((one, other) => items.right[one] - items.right[other]);
  page = 0;
  show();
}

for (const name of [...new Set(items.category)].sort()) {
  form.elements.category.append(new Option(name || "(none)", JSON.stringify(name)));
}
for (const button of document.querySelectorAll(".pager button")) {
  button.addEventListener("click", () => {
    page += Number(button.value);
    show();
    document.getElementById("items").scrollIntoView();
  });
}
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();
