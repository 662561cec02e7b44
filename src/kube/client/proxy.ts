import { BlockList, isIP } from 'node:net';
import { ConfigError } from '../errors.ts';
import type { Connection } from './kubeconfig.ts';

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): string => url.port || (url.protocol === 'https:' ? '443' : '80');
export const isLoopback = (url: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);

/** The proxy that kubectl would use: `proxy-url`, or else the environment as Go reads it. */
export function proxyFor({ server, cluster }: Connection, env = process.env): URL | undefined {
  if (cluster['proxy-url']) return proxyUrl(cluster['proxy-url'], 'proxy-url in the kubeconfig');
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = env[variable] || env[variable.toLowerCase()];
  const rules = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (!value || isLoopback(server) || rules.some((rule) => exempts(rule.trim(), server))) return undefined;
  return proxyUrl(value.includes('://') ? value : `http://${value}`, variable);
}

function proxyUrl(value: unknown, what: string): URL {
  const url = typeof value === 'string' ? URL.parse(value) : null;
  if (url?.hostname && /^(https?|socks5h?):$/.test(url.protocol)) return url;
  throw new ConfigError(`${what} is not an http, https or socks5 URL`);
}

/** A rule is `*`, a CIDR range, or an address or domain with or without a port. */
function exempts(rule: string, server: URL): boolean {
  if (rule === '*') return true;
  const [, name = rule, port] = /^\[(.+)\]:(\d+)$/.exec(rule) ?? /^([^:]+):(\d+)$/.exec(rule) ?? [];
  if (!name || (port && port !== portOf(server))) return false;
  const host = hostOf(server);
  if (!isIP(host)) return host === name || host.endsWith(name.replace(/^(\*?\.)?/, '.'));
  const [family, width] = isIP(host) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, address = name, bits = width] = /^(.+)\/(\d+)$/.exec(name) ?? [];
  if (isIP(address) !== isIP(host) || Number(bits) > width) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
