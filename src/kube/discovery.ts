import type { V1APIResourceList } from '@kubernetes/client-node';
import type { Client } from './client/client.ts';
import { groupPath, type Resource } from './resource.ts';

/** Whether its group lists the resource. Throws a 404 if the whole group is unknown. */
export async function isServed(client: Client, resource: Resource, signal: AbortSignal): Promise<boolean> {
  const list = (await client.json({
    path: groupPath(resource),
    signal,
  })) as Partial<V1APIResourceList> | null;
  return list?.resources?.some(({ name }) => name === resource.plural) ?? false;
}
