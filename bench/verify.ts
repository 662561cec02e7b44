import { isDeepStrictEqual } from 'node:util';
import { ApiSource } from '../src/kube/informer/source.ts';
import { readCsv } from '../src/olm/classify.ts';
import { CSVS, keyOf } from '../src/olm/names.ts';
import type { Policy } from '../src/olm/policy.ts';
import { project } from '../src/olm/project.ts';
import { contentOf } from '../src/olm/read.ts';
import { FULL } from '../src/olm/shape.ts';
import type { Stored, WantedCopy } from '../src/olm/types.ts';
import type { Admin } from '../src/sandbox/admin.ts';
import { until } from '../src/sandbox/until.ts';
import { GROUP_NAME, type Workload } from './workload.ts';

/** By name, from the primaries as they are now. */
export async function wantedCopies(
  admin: Admin,
  home: string,
  policy: Policy,
): Promise<Map<string, WantedCopy>> {
  const wanted = new Map<string, WantedCopy>();
  for (const csv of await admin.list(CSVS, { namespace: home })) {
    const record = readCsv(csv);
    if (record.kind === 'primary')
      wanted.set(record.name, project(record, GROUP_NAME, policy, policy.rules[0]?.shape ?? FULL));
  }
  return wanted;
}

/** Compares every copy field for field, with no hash, and resolves to the bytes that they take. */
export async function verify(
  { admin, home, targets }: Workload,
  policy: Policy,
  signal: AbortSignal,
): Promise<number> {
  const check = async (): Promise<{ bytes: number }> => {
    const wanted = await wantedCopies(admin, home, policy);
    let [copies, bytes] = [0, 0];
    const onItem = (object: unknown, size: number): void => {
      const csv = object as Stored;
      const { namespace = '', name } = csv.metadata;
      if (namespace === home) return;
      if (!isDeepStrictEqual(contentOf(csv), wanted.get(name)?.content))
        throw new Error(`${keyOf({ namespace, name })} is wrong`);
      copies++;
      bytes += size;
    };
    await new ApiSource(admin.client, CSVS).list({ kind: 'any' }, onItem, signal);
    if (copies !== wanted.size * targets.length)
      throw new Error(`there are ${copies} of ${wanted.size * targets.length}`);
    return { bytes };
  };
  return (await until('every copy to be right', check, { signal, intervalMs: 2000, timeoutMs: 180_000 }))
    .bytes;
}
