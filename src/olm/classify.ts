import { bodyHash, nonStatusHash, oncePerObject, statusHash } from './hash.ts';
import {
  CLEANUP_FINALIZER,
  COPIED_FROM,
  COPIED_REASON,
  OPERATOR_NAMESPACE,
  STAMP_GENERATION,
  STAMP_HASH,
  TAKEOVER_SOURCE,
  TARGET_NAMESPACES,
} from './names.ts';
import { changedAt, contentOf, lastOtherManager } from './read.ts';
import {
  fieldsOf,
  without,
  type Attachments,
  type CopyRecord,
  type CsvRecord,
  type Metadata,
  type Stored,
  type StringMap,
} from './types.ts';

/** Whether a CSV is ours to touch. Anything in doubt is not. */
export function isCopy({ metadata, status }: Stored): boolean {
  const { phase, reason } = fieldsOf(status);
  const operatorNamespace = metadata.annotations?.[OPERATOR_NAMESPACE];
  const foreign = operatorNamespace !== undefined && operatorNamespace !== metadata.namespace;
  if (metadata.labels?.[COPIED_FROM] === undefined) return reason === COPIED_REASON && foreign;
  if (reason === COPIED_REASON) return true;
  // The label alone does not make a copy of a primary that is running, or that OLM is installing.
  const hasTargets = metadata.annotations?.[TARGET_NAMESPACES] !== undefined;
  return phase ? foreign && !hasTargets : foreign || !hasTargets;
}

/** The namespace of the primary that a copy says it was made from. */
export function sourceOf({ copiedFrom, operatorNamespace }: CopyRecord): string {
  return (copiedFrom === TAKEOVER_SOURCE ? undefined : copiedFrom) ?? operatorNamespace ?? '';
}

export function attachmentsOf({
  finalizers,
  ownerReferences,
  deletionTimestamp,
}: Metadata): Attachments | undefined {
  if (!finalizers?.length && !ownerReferences?.length && !deletionTimestamp) return undefined;
  return {
    finalizers: finalizers ?? [],
    ownerReferences: ownerReferences ?? [],
    deleting: Boolean(deletionTimestamp),
  };
}

export const withoutStamp = oncePerObject((annotations: StringMap): StringMap =>
  without(annotations, (key) => key === STAMP_HASH || key === STAMP_GENERATION),
);

export interface ReadOptions {
  /** Stamp annotations are then left out of the hash. Otherwise they are drift like any other. */
  stamp: boolean;
  /** Returns a shared string equal to the one given. */
  intern?: (text: string) => string;
}

/** The informer's transform: a primary stays whole, and a copy shrinks to hashes of what the server sent. */
export function readCsv(csv: Stored, previous: CsvRecord | undefined, options: ReadOptions): CsvRecord {
  const { metadata } = csv;
  const { uid, resourceVersion, namespace = '', generation = 0 } = metadata;
  const known = previous?.uid === uid ? previous : undefined;
  const knownVersion = known?.kind === 'copy' ? known.observedResourceVersion : known?.resourceVersion;
  if (known && knownVersion === resourceVersion) return known;

  const content = contentOf(csv);
  if (!isCopy(csv)) {
    const deleting = Boolean(metadata.deletionTimestamp);
    const { name } = metadata;
    return {
      kind: 'primary',
      namespace,
      name,
      uid,
      resourceVersion,
      generation,
      deleting,
      changedAt: changedAt(metadata),
      content,
    };
  }

  const { intern = (text: string) => text } = options;
  const shared = (text: string | undefined): string | undefined => text && intern(text);
  // Labels, annotations and status do not move the generation, and everything else does.
  const sameSpec = known?.kind === 'copy' && generation > 0 && known.observedGeneration === generation;
  const specHash = sameSpec ? known.specHash : intern(bodyHash(content.body));
  if (options.stamp) content.annotations = withoutStamp(content.annotations);
  // OLM's finalizer, unlike any other, is drift: on a copy nothing would ever take it off.
  const stuck = metadata.finalizers?.includes(CLEANUP_FINALIZER) ? CLEANUP_FINALIZER : '';
  const at = changedAt(metadata);
  return {
    kind: 'copy',
    namespace: intern(namespace),
    name: intern(metadata.name),
    uid,
    copiedFrom: shared(content.labels[COPIED_FROM]),
    // Too long to be a namespace either way, and a tenant must not choose the size of a record.
    operatorNamespace: shared(clip(content.annotations[OPERATOR_NAMESPACE])),
    attachments: attachmentsOf(metadata),
    manager: shared(lastOtherManager(metadata, at)),
    changedAt: at,
    specHash,
    nonStatusCopyHash: intern(nonStatusHash(specHash + stuck, content)),
    statusCopyHash: intern(statusHash(content.status)),
    observedGeneration: generation,
    observedResourceVersion: resourceVersion,
  };
}

function clip(text: string | undefined): string | undefined {
  return text !== undefined && text.length > 63 ? '' : text;
}
