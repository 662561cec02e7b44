import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** The folders of src/ that each folder may import; docs/architecture.md gives the reasons. */
const layers = {
  olm: [],
  kube: [],
  view: ['olm', 'kube'],
  controller: ['view', 'olm', 'kube'],
  inspect: ['view', 'olm', 'kube'],
  telemetry: [],
  sandbox: ['olm', 'kube'],
};

const layering = Object.entries(layers).map(([folder, allowed]) => ({
  files: [`src/${folder}/**`],
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            regex: `^(\\.\\./)+(${[...Object.keys(layers), 'cli']
              .filter((other) => other !== folder && !allowed.includes(other))
              .join('|')})/`,
            allowTypeImports: folder === 'telemetry',
          },
        ],
      },
    ],
  },
}));

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      // The API types of @kubernetes/client-node are declared as classes but hold only data.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': 'error',
    },
  },
  layering,
);
