// CommonJS, so that NODE_PATH can lead to the packages that scripts/setup.sh installed.
const js = require("@eslint/js");

module.exports = [
  { ignores: ["build*/", ".*/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
];
