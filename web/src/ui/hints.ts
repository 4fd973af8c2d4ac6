/**
 * Rewords the hints in the server's messages. Those hints are written for the command line, so they
 * name options where the page has controls.
 *
 * Messages also quote files, commands and names, which must not change. Only a hint at the end of a
 * message is therefore reworded, and only if it matches a known hint word for word.
 * tests/hints.test.js checks every message in the C sources.
 */
import { button, type Child, el } from "./dom";

/**
 * A hint, and the words that replace its part in braces. A hint about how to record also has the
 * options to pass to `record`.
 */
type Rewording = [hint: string, words: string, recordedWith?: string];

const REWORDINGS: Rewording[] = [
  ["; mark them with a range, or {leave --per-iteration out}", "turn “Per iteration” off"],
  ["; if that is meant, {--per-iteration} allows for it", "“Per iteration”"],
  ["; {--kind} chooses one that both have", "the list of kinds at the top"],
  ["`kymoprof view` or an export with {--from and --to} shows each", "a shorter span"],
  [
    "; {with several runs of each, --runs} tells which",
    "`kymoprof diff` with several runs of each",
  ],
  [" on a report this large; {ask for it with -r}", "the view Tables has it"],
  [
    "; {`kymoprof export --type html --process NUMBER`} shows all of one process",
    "an export of one rank or process",
  ],
  ["{`kymoprof help sql` lists} the tables and their columns", "The list at the left has"],
  ["waits, which only {`--trace wait`} records", "tracing them", "--trace wait"],
  [
    "; {`--trace wait`} would show a blocked thread",
    "a recording that traces waits",
    "--trace wait",
  ],
  [
    "{`--trace wait`} would show a blocked thread. If there is none, check the host's other load",
    "a recording that traces waits",
    "--trace wait",
  ],
  [
    "{`--trace heap`} would name the allocations",
    "a recording that traces the heap",
    "--trace heap",
  ],
  [" did not run; record with {--trace wait}", "waits traced", "--trace wait"],
  [" did not run; record with {--trace heap}", "the heap traced", "--trace heap"],
  [
    "record a CUDA program with {--kernel-metrics basic or full}",
    "kernel metrics",
    "--kernel-metrics basic",
  ],
  ["; record without {--kernel-metrics} for those", "kernel metrics"],
  [" files here, or record {with --launcher}", "around the launcher", "--launcher"],
  [
    "; to narrow them, record with {--delay and --duration}",
    "a delay and a duration",
    "--delay TIME --duration TIME",
  ],
  ["the file; {give -o a name} that it leaves alone", "record under a name"],
  ["was full; {give -o a place} with more space", "record to a place"],
];

/**
 * Matches the end of a message, or the start of one of our own sentences that may follow a hint.
 */
const END = /(?=\.?$|\. `stats -r [a-z,-]+` tells more\.$|\. The report has a gap: \d)/.source;

function escaped(text: string): string {
  return text.replace(/[.*+?^$()[\]{}|\\]/g, "\\$&");
}

function patternOf(hint: string): RegExp {
  const [before, options, after] = hint.split(/[{}]/).map(escaped);
  return new RegExp(`(?<=${before})${options}(?=${after}${END})`);
}

/** The only hint that is followed by names. */
const OTHER_KINDS = /(?<=^The samples shown are of the kind .*; )--kind(?= chooses another: )/;

const TABLE = /`(?:stats )?-r ([a-z,-]+)(?: -n 0)?`/.source;
const TABLE_HINT = new RegExp(`(?<=[;.] )${TABLE} (tell|list)s(?= [a-z ]+\\.?$)`);
/** Coverage concatenates many notes, so these mentions of tables can be anywhere in its text. */
const TABLE_OF_NOTE = new RegExp(
  `(?<=their rows in |; compare with |--launch-skip against |OpenMP's are; )${TABLE}`,
);

/** Messages put backticks around commands and names, which may have backticks of their own. */
const QUOTED = /(?<=^|[ (])`(.+?)`(?=$|[ ).,:;'])/;

interface Tables {
  titles: Map<string, string>;
  open(name: string): void;
}

let tables: Tables | undefined;

/** After this call, a message's mention of a table becomes a link to that table. */
export function linkTables(known: Tables): void {
  tables = known;
}

/** Formats a text that quotes names, without rewording any hint. */
export function withNames(text: string): Child[] {
  return text.split(QUOTED).map((part, i) => (i % 2 ? el("code", {}, part) : part));
}

type Maker = (match: RegExpExecArray, cased: (words: string) => string) => Child[];

/** All patterns match the original text, so one replacement never feeds another. */
function reword(text: string, rules: [RegExp, Maker][]): Child[] {
  const found = rules
    .flatMap(([pattern, make]) =>
      [...text.matchAll(new RegExp(pattern, "g"))].map((match) => ({ match, make })),
    )
    .sort((a, b) => a.match.index - b.match.index);
  const parts: Child[] = [];
  let done = 0;
  for (const { match, make } of found) {
    const beginsSentence = /(?:^|\. )$/.test(text.slice(0, match.index));
    const cased = (words: string): string =>
      beginsSentence ? words.replace(/^./, (letter) => letter.toUpperCase()) : words;
    parts.push(...withNames(text.slice(done, match.index)), ...make(match, cased));
    done = match.index + match[0].length;
  }
  return [...parts, ...withNames(text.slice(done))];
}

const RULES = REWORDINGS.map(([hint, words, options]): [RegExp, Maker] => [
  patternOf(hint),
  (_, cased) =>
    options
      ? [el("abbr", { title: `kymoprof record ${options}` }, cased(words))]
      : withNames(cased(words)),
]);

function linksTo(own: Record<string, () => void>): Maker {
  return ([, list = "", verb], cased) => {
    const names = list.split(",");
    const links = names.flatMap((name, i) => [
      i === 0 ? "" : i === names.length - 1 ? " and " : ", ",
      button(tables?.titles.get(name) ?? name, own[name] ?? (() => tables?.open(name)), {
        class: "link",
      }),
    ]);
    const isOne = names.length === 1;
    return [
      cased(isOne ? "the table " : "the tables "),
      ...links,
      verb && ` ${verb}${isOne ? "s" : ""}`,
    ];
  };
}

/** `own` overrides what the links to some tables do, for this message only. */
export function prose(text: string, own: Record<string, () => void> = {}): Child[] {
  return reword(
    text,
    OTHER_KINDS.test(text)
      ? [[OTHER_KINDS, () => ["the list of kinds at the top"]]]
      : [...RULES, [TABLE_HINT, linksTo(own)]],
  );
}

/**
 * Formats coverage's advice on how to record what is missing. Its command-line options are not
 * reworded.
 */
export function cure(text: string): Child[] {
  return reword(text, [[TABLE_OF_NOTE, linksTo({})]]);
}
