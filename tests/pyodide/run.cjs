// node run.cjs FOLDER SCRIPT: runs a PyTorch script under the Pyodide, and on the wheels, that FOLDER holds.
const { readdirSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

const [folder, script] = process.argv.slice(2);
const site = join(folder, "site");

require(join(folder, "node_modules", "pyodide")).loadPyodide().then(async (pyodide) => {
  const wheels = readdirSync(site).filter((name) => name.endsWith(".whl"));
  await pyodide.loadPackage(wheels.map((name) => join(site, name)), { messageCallback() {} });
  pyodide.mountNodeFS("/site", site);
  pyodide.runPython("import sys, minigrad; sys.path.append('/site'); minigrad.install()");
  pyodide.runPython(readFileSync(script, "utf-8"));
}).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
