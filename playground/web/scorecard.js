// The report of `reference.grade`, drawn.

import { element } from "./element.js";

const MARKS = { passed: "✓", wrong: "✗", missing: "○" };

export function scorecard({ counts, cases, faults, levels, summary, status }) {
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const advice = faults.length ? "Start with the first fault: one mistake often spoils many cases."
    : status ? summary
    : counts.passed < total ? "Nothing is wrong. Now add something that is missing."
    : "Your engine agrees with PyTorch on every case.";
  const present = Object.entries(counts).filter(([, count]) => count);
  const bar = present.map(([name, count]) => element("span", { className: name, style: `flex: ${Number(count)}` }));

  const fault = ({ name, problem, reproduction, also }, index) => {
    const others = also.filter((each) => each !== name);
    return element("details", { className: "fault", open: index === 0 },
      element("summary", {}, element("b", {}, name), `: ${problem}`),
      element("pre", {}, reproduction),
      others.length > 0 && element("p", {}, `Probably the same mistake: ${others.join(", ")}`));
  };

  const level = (number) => {
    const rows = cases.filter((row) => row.level === number);
    const chip = ({ name, status, passed, cases, reason }) =>
      element("li", { className: status, title: reason },
        element("span", { role: "img", ariaLabel: status }, MARKS[status] ?? "○"),
        ` ${name}`, passed > 0 && passed < cases && ` ${passed}/${cases}`);
    const gaps = rows.filter((row) => row.status === "missing").map((row) => element("p", {}, element("b", {}, row.name), `: ${row.reason}`));
    return [
      element("h3", {}, `Level ${number}: ${levels[number]}`),
      element("ul", {}, rows.map(chip)),
      gaps.length > 0 && element("details", { className: "gaps" }, element("summary", {}, "What the missing cases need"), gaps),
    ];
  };

  return element("section", { className: "scorecard" },
    element("h2", {}, `${counts.passed} of ${total} cases pass`),
    element("div", { className: "bar" }, bar),
    element("p", { className: "counts" }, present.map(([name, count]) => element("span", { className: name }, `${count} ${name}`))),
    element("p", {}, advice),
    faults.map(fault),
    [...new Set(cases.map((row) => row.level))].flatMap(level));
}
