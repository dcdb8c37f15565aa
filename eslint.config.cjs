const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target", "fuzz", "export/vendor"] },
  configs.recommended,
  { files: ["**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["**/*.cjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
