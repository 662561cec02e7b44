import { withoutStamp } from './classify.ts';
import { bodyHash, nonStatusHash, statusHash } from './hash.ts';
import {
  COMPONENT_LABEL_PREFIX,
  COPIED_FROM,
  COPIED_REASON,
  LAST_APPLIED,
  OPERATOR_GROUP,
  OPERATOR_NAMESPACE,
  STAMP_GENERATION,
  STAMP_HASH,
  TAKEOVER_SOURCE,
  TARGET_NAMESPACES,
} from './names.ts';
import type { Policy } from './policy.ts';
import { slim } from './slim.ts';
import { without, type Content, type Primary, type WantedCopy } from './types.ts';

/** The copy that a primary wants in each of its targets. */
export function project(primary: Primary, groupName: string, policy: Policy): WantedCopy {
  const { labels, annotations, body, status } = primary.content;
  const dropLabel = (key: string): boolean =>
    key.startsWith(COMPONENT_LABEL_PREFIX) || policy.stripLabel?.(key) === true;
  // The targets annotation would show tenants to each other.
  const dropAnnotation = (key: string): boolean =>
    key === TARGET_NAMESPACES || key === LAST_APPLIED || policy.stripAnnotation?.(key) === true;

  const full: Content = {
    labels: {
      ...without(labels, dropLabel),
      [COPIED_FROM]: policy.takeover ? TAKEOVER_SOURCE : primary.namespace,
    },
    annotations: {
      ...without(policy.stamp ? withoutStamp(annotations) : annotations, dropAnnotation),
      [OPERATOR_GROUP]: groupName,
      [OPERATOR_NAMESPACE]: primary.namespace,
    },
    body,
    status: {
      ...status,
      reason: COPIED_REASON,
      message: `The operator is running in ${primary.namespace} but is managing this namespace`,
    },
  };
  const content = policy.slim ? slim(full, policy.slim) : full;
  const nonStatusCopyHash = nonStatusHash(bodyHash(content.body), content);
  const stamp = { [STAMP_HASH]: nonStatusCopyHash, [STAMP_GENERATION]: String(primary.generation) };
  return {
    content,
    stamp: policy.stamp ? stamp : undefined,
    nonStatusCopyHash,
    statusCopyHash: statusHash(content.status),
  };
}
