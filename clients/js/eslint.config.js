import js from "@eslint/js";
import ts from "typescript-eslint";

// tsc knows each file's globals, and reports any name that is not defined.
export default [js.configs.recommended, ...ts.configs.strict, { rules: { "no-undef": "off" } }];
