import { OPT_OUT_LABEL } from './names.ts';
import { matches, type Selector } from './selector.ts';
import type { Part } from './slim.ts';
import type { NamespaceRecord } from './types.ts';

export type Matcher = (text: string) => boolean;

/** The administrator's choices about where copies go and what they hold. */
export interface Policy {
  readonly protectedNamespaces: ReadonlySet<string>;
  readonly takeover: boolean;
  readonly stamp: boolean;
  readonly namespaceSelector?: Selector | undefined;
  readonly excludeNamespace?: Matcher | undefined;
  readonly stripLabel?: Matcher | undefined;
  readonly stripAnnotation?: Matcher | undefined;
  /** The parts that a slim copy keeps; undefined for full copies. */
  readonly slim?: ReadonlySet<Part> | undefined;
}

/** What OLM itself does. */
export function plainPolicy(protectedNamespaces: ReadonlySet<string> = new Set()): Policy {
  return { protectedNamespaces, takeover: false, stamp: false };
}

export function shapesContent(policy: Policy): boolean {
  return Boolean(policy.slim ?? policy.stripLabel ?? policy.stripAnnotation);
}

/** Whether the policy keeps all-namespaces operators out of a namespace. A protected one always has them. */
export function excludes(policy: Policy, { name, labels }: NamespaceRecord): boolean {
  if (policy.protectedNamespaces.has(name)) return false;
  return (
    labels[OPT_OUT_LABEL] === 'true' ||
    policy.excludeNamespace?.(name) === true ||
    !matches(policy.namespaceSelector ?? [], labels)
  );
}
