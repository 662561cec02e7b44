import type { CoreV1Event } from '@kubernetes/client-node';
import { jsonBody, type Client } from '../kube/client/client.ts';
import { hasCode } from '../kube/errors.ts';
import { EVENTS, pathOf } from '../kube/resource.ts';
import { digest } from '../olm/hash.ts';
import { CSV_TYPE, FIELD_MANAGER } from '../olm/names.ts';
import type { Primary } from '../olm/types.ts';
import type { Guard } from './writer.ts';

const MAX_MESSAGE_LENGTH = 1024;

export interface Occurrence {
  type: 'Normal' | 'Warning';
  reason: string;
  /** Occurrences with the same primary, reason and key are one Event. */
  key: string;
  message: string;
}

/** The name follows from what is reported, so that a restart or another replica does not repeat it. */
export async function postEvent(
  client: Client,
  guard: Guard,
  primary: Primary,
  occurrence: Occurrence,
): Promise<void> {
  const { namespace, name, uid } = primary;
  const { type, reason, key, message } = occurrence;
  const now = new Date();
  const prefix = name.slice(0, 200).replace(/[.-]+$/, '');
  const event: CoreV1Event = {
    metadata: { name: `${prefix}.${digest([uid, reason, key]).slice(0, 16)}` },
    involvedObject: { ...CSV_TYPE, namespace, name, uid },
    type,
    reason,
    // kubectl prints the message as it is, and parts of it come from the cluster.
    message: message.replace(/[\p{Cc}\p{Cf}]/gu, ' ').slice(0, MAX_MESSAGE_LENGTH),
    source: { component: FIELD_MANAGER },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  try {
    await client.json({ method: 'POST', path: pathOf(EVENTS, namespace), body: jsonBody(event), ...guard });
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
  }
}
