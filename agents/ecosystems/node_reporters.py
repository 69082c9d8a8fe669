"""The JavaScript that records results. Each reporter writes the JSON lines that `reports.read_lines` reads."""

from missionlog.agents.ecosystems.ecosystem import INSIDE_TESTS

_RECORD = """
const fs = require("fs"), path = require("path");
module.exports = (runner) => {
  const file = path.join(__dirname, "..", runner, `${process.pid}-${Math.random().toString(36).slice(2)}.jsonl`);
  const write = (record) => { try { fs.appendFileSync(file, JSON.stringify(record) + "\\n"); } catch {} };
  write({});
  return {
    test: (suite, test, status, text) => write({ suite, test, status, text: String(text || "").slice(0, 3000) }),
    end: () => write({ end: true }),
  };
};
"""

_NODE = """
const fs = require("fs"), path = require("path");
const usesRunner = (file) => { try { return fs.readFileSync(file, "utf8").includes("node:test"); } catch {} };
module.exports = async function* (events) {
  const record = require("./record.cjs")("node"), names = [], printed = {};
  if (process.execArgv.includes("--test-force-exit")) record.end();  // it will not wait for reporters to end
  for await (const { type, data } of events) {
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") {
      const file = path.resolve(data.file || "");
      printed[file] = ((printed[file] || "") + data.message).slice(0, 3000);
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const file = (data.file || "").replace(/^file:\\/\\//, ""), error = data.details && data.details.error;
    const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const asFile = path.resolve(String(data.name));
    if (data.nesting === 0 && (file ? asFile === file : fs.existsSync(asFile))) {
      // A file is reported as a test when it gave no tests: it did not load, it exited, or it is a plain script.
      if (status === "failed") record.test(asFile, "", status, printed[asFile]);
      else if (!usesRunner(asFile)) record.test(asFile, "(all)", status);
    } else if (!data.details || data.details.type !== "suite") {
      const name = [...names.slice(0, data.nesting), data.name].join(" > ");
      record.test(file, name, status, error && ((error.cause && error.cause.message) || error.message));
    } else if (status === "failed" && error.failureType !== "subtestsFailed") {
      record.test(file, "", status, error.message);  // a `describe` that threw
    }
  }
  record.end();
};
"""

_VITEST = """
const { recorded } = globalThis[Symbol.for("missionlog")];
const text = (task) => ((task.result && task.result.errors) || []).map((error) => error.message).join("\\n");
const visit = (file, task, names) => {
  const state = task.result && task.result.state;
  if (task.tasks) {
    if (state === "fail" && text(task)) recorded.test(file.filepath, "", "failed", text(task));
    for (const inner of task.tasks) visit(file, inner, [...names, inner.name]);
  } else {
    const status = state === "pass" ? "passed" : state === "fail" ? "failed" : "skipped";
    recorded.test(file.filepath, names.join(" > "), status, text(task));
  }
};
export default class {
  onFinished(files = []) {  // until Vitest 3
    if (this.done) return;
    this.done = true;
    for (const file of files) visit(file, file, []);
    recorded.end();
  }
  onTestRunEnd(modules) { this.onFinished(modules.map((module) => module.task)); }
}
"""

# Loaded into every Node process. It adds arguments to Jest and Vitest, and leads Yarn's scripts to the shim.
_PRELOAD = """
const fs = require("fs"), path = require("path");
const program = process.argv[1] || "", words = process.argv.slice(2);
const option = (name) => {
  const at = words.findIndex((word) => word === name || word.startsWith(name + "="));
  return at < 0 ? undefined : words[at].slice(name.length + 1) || words[at + 1] || "";
};
const has = (...names) => names.some((name) => option(name) !== undefined);
const add = (...more) => process.argv.splice(words.includes("--") ? 2 + words.indexOf("--") : Infinity, 0, ...more);

function jest() {
  if (has("--listTests", "--showConfig", "--clearCache", "--init") || (has("--json") && !has("--outputFile"))) return;
  const recorded = require("./record.cjs")("jest"), began = Date.now() - 50;
  const report = path.resolve(option("--outputFile") || path.join(__dirname, `${process.pid}-${began}.json`));
  if (!has("--json")) add("--json");
  if (!has("--outputFile")) add(`--outputFile=${report}`);
  if (!has("--cacheDirectory")) add(`--cacheDirectory=${path.join(__dirname, "cache")}`);
  process.env.INSIDE_TESTS = "1";
  process.on("exit", (code) => {
    try {
      if (fs.statSync(report).ctimeMs < began) return;
      for (const file of JSON.parse(fs.readFileSync(report, "utf8")).testResults) {
        const unloaded = file.status === "failed" && !file.assertionResults.length;
        if (unloaded) recorded.test(file.name, "", "failed", file.message);
        for (const test of file.assertionResults) {
          const status = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
          const text = (test.failureMessages || []).join("\\n").replace(/\\n +at .*node(_modules|:).*/g, "");
          recorded.test(file.name, [...test.ancestorTitles, test.title].join(" > "), status, text);
        }
      }
      recorded.end();
    } catch {}
  });
}

function vitest() {
  if (["list", "init", "bench"].includes(words[0])) return;
  const root = option("--root") || option("-r") || ".", ours = path.join(__dirname, "vitest.mjs");
  const files = fs.readdirSync(root).filter((name) => /^vite(st)?\\.config\\.[cm]?[jt]s$/.test(name));
  const chosen = option("--config") || option("-c") || files.find((name) => name.startsWith("vitest")) || files[0];
  const settings = chosen && path.resolve(root, chosen), text = settings ? fs.readFileSync(settings, "utf8") : "";
  if (has("--reporter")) {
    add(`--reporter=${ours}`);
  } else if (!/\\breporters\\b/.test(text)) {
    add("--reporter=default", `--reporter=${ours}`);
  } else {
    // A reporter on the command line would replace the project's own, so its settings are wrapped in ours.
    if (/\\brequire\\b|module\\.exports/.test(text)) return;  // CommonJS cannot be
    const wrapper = path.join(__dirname, `${process.pid}.config.mjs`);
    fs.writeFileSync(wrapper, `import own from ${JSON.stringify(settings)};
      export default async (env) => {
        const all = await (typeof own === "function" ? own(env) : own), test = all.test || {};
        const reporters = [].concat(test.reporters || "default", ${JSON.stringify(ours)});
        return { ...all, test: { ...test, reporters } };
      };`);
    const at = process.argv.findIndex((word, index) => index > 1 && /^(--config|-c)(=|$)/.test(word));
    if (at < 0) add(`--config=${wrapper}`);
    else process.argv.splice(at, process.argv[at].includes("=") ? 1 : 2, `--config=${wrapper}`);
  }
  globalThis[Symbol.for("missionlog")] = { recorded: require("./record.cjs")("vitest") };
  process.env.INSIDE_TESTS = "1";
}

try {
  if (!process.env.INSIDE_TESTS && !has("--version", "-v", "--help", "-h")) {
    if (/\\/(bin\\/jest(\\.js)?|\\.bin\\/jest|react-scripts\\/scripts\\/test\\.js)$/.test(program)) jest();
    if (/\\/(\\.bin\\/vitest|vitest\\/vitest\\.mjs)$/.test(program)) vitest();
    // Yarn puts a `node` of its own first on PATH, which starts this.
    const shim = path.join(__dirname, "..", "shims", "node");
    if (/\\/yarn(pkg|-[\\d.]+)?(\\.c?js)?$/.test(program) && fs.existsSync(shim)) process.execPath = shim;
  }
} catch {}
""".replace("INSIDE_TESTS", INSIDE_TESTS)

FILES = {"record.cjs": _RECORD, "node.cjs": _NODE, "vitest.mjs": _VITEST, "preload.cjs": _PRELOAD}
