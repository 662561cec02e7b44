import type { Option } from 'commander';
import picomatch from 'picomatch';
import { COPY_MARKS, isNamespaceName } from '../olm/names.ts';
import type { Matcher, Policy } from '../olm/policy.ts';
import { parseSelector, type Selector } from '../olm/selector.ts';
import { PARTS, type Part } from '../olm/slim.ts';
import { list, oneOf, toggle, UsageError, valued } from './flags.ts';

export interface PolicyFlags {
  protectedNamespaces?: string[];
  takeover?: boolean;
  namespaceSelector?: Selector;
  excludeNamespaces?: string[];
  stripLabels?: string[];
  stripAnnotations?: string[];
  slim?: boolean;
  keep?: Part[];
  stamp?: boolean;
}

/** A list flag takes commas, and adds up when it is repeated. */
function listed(flags: string, description: string, parseItem: (item: string) => unknown): Option {
  const option = valued(flags, description, (value) => list(value).map(parseItem));
  const parse = option.parseArg as (value: string) => unknown[];
  return option.argParser((value, earlier: unknown[] | undefined) => [...(earlier ?? []), ...parse(value)]);
}

export function namespaceName(name: string): string {
  if (!isNamespaceName(name)) throw new Error(`"${name}" is not the name of a namespace`);
  return name;
}

function glob(pattern: string): string {
  if (!/^[\w./*?[\]-]+$/.test(pattern))
    throw new Error(`"${pattern}" is not a name or a glob such as kube-*`);
  if (COPY_MARKS.includes(pattern)) throw new Error(`${pattern} marks a copy and cannot be removed`);
  return pattern;
}

export function policyOptions(): Option[] {
  return [
    listed(
      '--protected-namespaces <names>',
      "namespaces that keep copies while OLM's copying is off",
      namespaceName,
    ),
    ...toggle('takeover', "supply all-namespaces operators' copies, only while OLM's copying is off"),
    valued(
      '--namespace-selector <selector>',
      'copy all-namespaces operators only into matching namespaces',
      parseSelector,
    ),
    listed('--exclude-namespaces <globs>', 'keep all-namespaces operators out of these namespaces', glob),
    listed('--strip-labels <globs>', 'keep these labels off copies', glob),
    listed('--strip-annotations <globs>', 'keep these annotations off copies', glob),
    ...toggle('slim', 'copy only what tenants need to discover an operator'),
    listed('--keep <parts>', `with --slim, put back any of: ${PARTS.join(', ')}`, oneOf(PARTS)),
    ...toggle('stamp', 'note on each copy what it was made from (default: on under --takeover)'),
  ].map((option) => option.helpGroup('Where copies go and what they hold:'));
}

function matcher(globs: string[] | undefined): Matcher | undefined {
  // Keys are not paths, so * also matches a slash and a leading dot.
  const matches = globs?.length ? picomatch(globs, { bash: true, dot: true, fastpaths: false }) : undefined;
  return matches && ((key) => matches(key));
}

export function policyFrom(flags: PolicyFlags): Policy {
  if (flags.keep?.length && !flags.slim)
    throw new UsageError('--keep puts parts back into slim copies: add --slim');
  return {
    protectedNamespaces: new Set(flags.protectedNamespaces),
    takeover: flags.takeover ?? false,
    stamp: flags.stamp ?? flags.takeover ?? false,
    namespaceSelector: flags.namespaceSelector?.length ? flags.namespaceSelector : undefined,
    excludeNamespace: matcher(flags.excludeNamespaces),
    stripLabel: matcher(flags.stripLabels),
    stripAnnotation: matcher(flags.stripAnnotations),
    slim: flags.slim ? new Set(flags.keep) : undefined,
  };
}
