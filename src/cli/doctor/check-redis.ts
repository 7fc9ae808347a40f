import { connectRedis, primariesOf, type Redis } from '../../infra/redis/redis.js';
import { type Finding, finding } from './finding.js';

const fieldOf = (info: string, name: string): string | undefined =>
  new RegExp(`^${name}:(.*?)\\r?$`, 'm').exec(info)?.[1];

/** From INFO, since managed services forbid CONFIG. */
function findingsOf(info: string): Finding[] {
  const valkey = fieldOf(info, 'valkey_version');
  const version = valkey ?? fieldOf(info, 'redis_version') ?? 'unknown';
  const name = `${valkey ? 'Valkey' : 'Redis'} on port ${fieldOf(info, 'tcp_port')}`;
  const policy = fieldOf(info, 'maxmemory_policy');
  const [used, most] = [Number(fieldOf(info, 'used_memory')), Number(fieldOf(info, 'maxmemory'))];
  const role = fieldOf(info, 'role');
  return [
    finding(
      `${name} is version ${version}`,
      Number.parseInt(version, 10) >= 7,
      'fail',
      'It must be 7.0 or later.',
    ),
    finding(
      `It is a ${role === 'master' ? 'primary' : 'replica'}`,
      role === 'master',
      'fail',
      'REDIS_URL must name the primary.',
    ),
    finding(
      `Its eviction policy is ${policy}`,
      policy === 'noeviction',
      'warn',
      'No order is at risk, but eviction resets rate limits and counts of wrong answers. Prefer noeviction.',
    ),
    finding(
      `It uses ${Math.round(used / 1e6)} MB${most ? ` of ${Math.round(most / 1e6)}` : ''}`,
      !most || used < 0.8 * most,
      used >= most ? 'fail' : 'warn',
      'While it is full, each process counts rate limits and wrong answers by itself.',
    ),
  ];
}

export async function checkRedis(url: string): Promise<Finding[]> {
  let redis: Redis | undefined;
  try {
    redis = await connectRedis(url, '');
    return (await Promise.all(primariesOf(redis).map((primary) => primary.info()))).flatMap(findingsOf);
  } catch (error) {
    return [['fail', (error as Error).message]];
  } finally {
    redis?.disconnect();
  }
}
