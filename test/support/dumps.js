// Writes objects as the tools of administrators do.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { dump } from 'js-yaml';
import { pack } from 'tar-stream';
import { hasCode } from '../../src/kube/errors.ts';

const OLM = 'operators.coreos.com';
const RESOURCES = {
  ClusterServiceVersion: { group: OLM, version: 'v1alpha1', plural: 'clusterserviceversions' },
  OperatorGroup: { group: OLM, version: 'v1', plural: 'operatorgroups' },
  Subscription: { group: OLM, version: 'v1alpha1', plural: 'subscriptions' },
  OLMConfig: { group: OLM, version: 'v1', plural: 'olmconfigs' },
  CopyPolicy: { group: 'operators.csv-sync', version: 'v1alpha1', plural: 'copypolicies' },
  Namespace: { group: '', version: 'v1', plural: 'namespaces' },
};

/** The object with its `apiVersion` and `kind`. */
export function typed(kind, object) {
  const { group, version } = RESOURCES[kind];
  return { apiVersion: group ? `${group}/${version}` : version, kind, ...object };
}

/** All that a dump of a TestCluster would hold. */
export async function stateOf({ admin }) {
  const lists = Object.entries(RESOURCES).map(async ([kind, resource]) => {
    const items = await admin.list(resource).catch((error) => {
      if (hasCode(error, 404)) return [];
      throw error;
    });
    return items.map((item) => typed(kind, item));
  });
  return (await Promise.all(lists)).flat();
}

export const toYaml = (value) => dump(value, { noRefs: true, noArrayIndent: true, sortKeys: true });
export const listOf = (items) => ({
  apiVersion: 'v1',
  items,
  kind: 'List',
  metadata: { resourceVersion: '' },
});

const unmanaged = (object) => {
  const metadata = { ...object.metadata };
  delete metadata.managedFields;
  return { ...object, metadata };
};
const qualified = (kind) => [RESOURCES[kind].plural, RESOURCES[kind].group].filter(Boolean).join('.');

/**
 * Each gives the files of a layout, by path. `inspected` names the namespaces whose Namespace object a
 * must-gather has: all of them unless it is given.
 */
export const FILES = {
  'kubectl-json': (objects) => ({
    'dump.json': `${JSON.stringify(listOf(objects.map(unmanaged)), undefined, 4)}\n`,
  }),
  'kubectl-yaml': (objects) => ({ 'dump.yaml': toYaml(listOf(objects.map(unmanaged))) }),
  'must-gather': (objects, { inspected } = {}) => {
    const files = {};
    const put = (path, object) =>
      (files[`must-gather.local.1/image-sha256-0/${path}.yaml`] = `---\n${toYaml(object)}`);
    for (const object of objects) {
      const { name, namespace } = object.metadata;
      const { group, plural } = RESOURCES[object.kind];
      if (object.kind !== 'Namespace')
        put(
          `${namespace ? `namespaces/${namespace}` : 'cluster-scoped-resources'}/${group}/${plural}/${name}`,
          object,
        );
      else if (inspected?.includes(name) ?? true) put(`namespaces/${name}/${name}`, object);
    }
    return files;
  },
  velero: (objects) => {
    const files = { 'metadata/version': '1.1.0\n' };
    for (const object of objects) {
      const { name, namespace } = object.metadata;
      const place = `${namespace ? `namespaces/${namespace}` : 'cluster'}/${name}.json`;
      for (const version of ['', `${RESOURCES[object.kind].version}-preferredversion/`])
        files[`resources/${qualified(object.kind)}/${version}${place}`] = JSON.stringify(object);
    }
    return files;
  },
  troubleshoot: (objects) => {
    const arrays = {};
    for (const object of objects) {
      const { kind, metadata, spec, status } = object;
      const path = [`custom-resources/${qualified(kind)}`, metadata.namespace].filter(Boolean).join('/');
      if (kind === 'Namespace') (arrays.namespaces ??= []).push({ metadata, spec, status });
      else (arrays[path] ??= []).push(object);
    }
    const files = {};
    for (const [path, items] of Object.entries(arrays)) {
      files[`support-bundle/cluster-resources/${path}.json`] = JSON.stringify(items, undefined, 2);
      if (path !== 'namespaces') files[`support-bundle/cluster-resources/${path}.yaml`] = toYaml(items);
    }
    return files;
  },
};

export const LAYOUTS = Object.keys(FILES);

export function writeFiles(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

export function tarOf(files) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
  archive.finalize();
  return buffer(archive);
}

/** Writes objects, or a TestCluster's state, into `dir` in one of `LAYOUTS`. Resolves to the path to read. */
export async function writeDump(dir, layout, source, options) {
  const files = FILES[layout](Array.isArray(source) ? source : await stateOf(source), options);
  if (layout === 'must-gather') return writeFiles(join(dir, layout), files);
  if (layout.startsWith('kubectl')) return join(writeFiles(dir, files), Object.keys(files)[0]);
  const name = `${layout}.tar.gz`;
  return join(writeFiles(dir, { [name]: gzipSync(await tarOf(files)) }), name);
}
