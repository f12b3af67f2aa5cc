import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      complexity: ["error", 16],
      eqeqeq: "error",
      "no-restricted-globals": ["error", "alert", "close", "confirm", "event", "name", "open"],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
