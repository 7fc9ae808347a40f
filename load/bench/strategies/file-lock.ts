import { join } from 'node:path';
import lockfile from 'proper-lockfile';
import { checkThenWrite, type Strategy } from './strategy.js';

/** Works only for processes on one machine. */
export const fileLock: Strategy = {
  title: 'A file lock',
  start:
    ({ db, folder, retry }) =>
    async (buyer) => {
      for (; ; await retry()) {
        const release = await lockfile
          .lock(join(folder, 'stock'), { realpath: false })
          .catch((error) => (error.code === 'ELOCKED' ? undefined : Promise.reject(error)));
        if (release) return checkThenWrite(db, buyer).finally(release);
      }
    },
};
