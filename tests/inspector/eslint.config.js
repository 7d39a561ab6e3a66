import css from "@eslint/css";
import js from "@eslint/js";

export default [
  // tsc knows the browser's and Node's globals, and reports any name that is not defined.
  {
    ...js.configs.recommended,
    files: ["**/*.js"],
    rules: { ...js.configs.recommended.rules, "no-undef": "off" },
  },
  {
    files: ["**/*.css"],
    plugins: { css },
    language: "css/css",
    rules: {
      ...css.configs.recommended.rules,
      // The variables are in theme.css.
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
      // The page is for current browsers.
      "css/use-baseline": "off",
      // `hidden` and a wish for less motion must win over every other rule.
      "css/no-important": "off",
    },
  },
];
