// CommonJS, so that NODE_PATH can lead to the packages that scripts/setup.sh installed.
const js = require("@eslint/js");
const typescript = require("typescript-eslint");

module.exports = typescript.config(
  { ignores: ["build*/", ".*/", "**/dist/", "js/src/generated/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  // Node and browsers both have it.
  { languageOptions: { globals: { WebAssembly: "readonly" } } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
