import { fieldsOf, without, type Content, type Fields } from './types.ts';

export const PARTS = [
  'icon',
  'description',
  'examples',
  'install',
  'related-images',
  'descriptors',
  'history',
] as const;
export type Part = (typeof PARTS)[number];

/** The keys of each part. `api` means each owned or required API. What no part names stays. */
const KEYS: Record<Part, Partial<Record<'spec' | 'api' | 'annotations' | 'status', string[]>>> = {
  icon: { spec: ['icon'] },
  description: { spec: ['description'], api: ['description'] },
  examples: {
    annotations: ['alm-examples', 'alm-examples-metadata', 'operatorframework.io/initialization-resource'],
  },
  install: { spec: ['webhookdefinitions'], annotations: ['operatorframework.io/properties'] },
  'related-images': { spec: ['relatedImages'] },
  descriptors: { api: ['specDescriptors', 'statusDescriptors', 'actionDescriptors', 'resources'] },
  history: {
    status: ['conditions', 'requirementStatus', 'lastUpdateTime', 'certsLastUpdated', 'certsRotateAt'],
  },
};

/** What a tenant needs to discover an operator, plus the parts in `keep`. */
export function slim(content: Content, keep: ReadonlySet<Part>): Content {
  const dropped = PARTS.filter((part) => !keep.has(part));
  const drop = <T>(place: keyof (typeof KEYS)[Part], map: Record<string, T>): Record<string, T> =>
    without(map, (key) => dropped.some((part) => KEYS[part][place]?.includes(key)));

  const spec = drop('spec', fieldsOf(content.body.spec));
  for (const key of ['customresourcedefinitions', 'apiservicedefinitions']) {
    if (spec[key]) spec[key] = mapApis(fieldsOf(spec[key]), (api) => drop('api', api));
  }
  if (!keep.has('install') && spec.install) {
    // The CRD requires the strategy, and the OpenShift console reads the deployments unguarded.
    spec.install = { spec: { deployments: [] }, strategy: fieldsOf(spec.install).strategy };
  }
  return {
    labels: content.labels,
    annotations: drop('annotations', content.annotations),
    body: { ...content.body, spec },
    status: drop('status', content.status),
  };
}

function mapApis(definitions: Fields, change: (api: Fields) => Fields): Fields {
  const result = { ...definitions };
  for (const key of ['owned', 'required']) {
    const apis = definitions[key];
    if (Array.isArray(apis)) result[key] = apis.map((api) => change(fieldsOf(api)));
  }
  return result;
}
