import { jsonBody, type Client } from '../client/client.ts';
import { hasCode } from '../errors.ts';
import { LEASES, pathOf } from '../resource.ts';
import { asObject } from '../informer/source.ts';

export interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}

export interface Lease {
  metadata: { resourceVersion?: string };
  spec?: LeaseSpec;
}

export interface LeaseLock {
  get(signal: AbortSignal): Promise<Lease | undefined>;
  /** Creates a lease that has no resourceVersion; otherwise fails if the stored one has changed. */
  put(lease: Lease, signal: AbortSignal): Promise<Lease>;
}

/** The server rejects a Lease time without six fractional digits. */
export function microTime(date: Date): string {
  return date.toISOString().replace('Z', '000Z');
}

/** Its requests skip the rate limit, so that a renewal never waits behind bulk writes. */
export function apiLeaseLock(client: Client, namespace: string, name: string): LeaseLock {
  const path = pathOf(LEASES, namespace, name);
  return {
    async get(signal) {
      try {
        return asObject(await client.json({ path, signal, unthrottled: true }));
      } catch (error) {
        if (hasCode(error, 404)) return undefined;
        throw error;
      }
    },
    async put({ metadata, spec }, signal) {
      const body = jsonBody({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { ...metadata, name },
        spec,
      });
      const target = metadata.resourceVersion
        ? ({ method: 'PUT', path } as const)
        : ({ method: 'POST', path: pathOf(LEASES, namespace) } as const);
      return asObject(await client.json({ ...target, body, signal, unthrottled: true }));
    },
  };
}
