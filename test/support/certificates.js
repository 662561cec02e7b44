import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { IMAGE_NODE } from './cli.js';

/** In CI, OpenSSL 3 comes with the image's Node. */
const PATH = [dirname(IMAGE_NODE), process.env.PATH].join(delimiter);

/** Writes NAME.crt and NAME.key with OpenSSL 3. Without an issuer the certificate signs itself. */
export function issue(dir, name, { issuer, cn = name, names, ca = false, digest = 'sha256' } = {}) {
  const [certFile, keyFile] = ['crt', 'key'].map((ending) => join(dir, `${name}.${ending}`));
  const args = [
    ...'req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' '),
    ...[`-${digest}`, '-subj', `/CN=${cn}`, '-out', certFile, '-keyout', keyFile],
    ...['-addext', `basicConstraints=critical,CA:${String(ca).toUpperCase()}`],
    ...(names ? ['-addext', `subjectAltName=${names}`] : []),
    ...(issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : []),
  ];
  execFileSync('openssl', args, { stdio: 'pipe', env: { PATH } });
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}
