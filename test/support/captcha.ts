import { SaleKey } from '../../dist/src/modules/access/sale-keys.js';
import { captchaText } from '../../dist/src/modules/challenges/captcha.js';
import { unsealSeed } from '../../dist/src/modules/challenges/sealed-seed.js';

/** Tests cannot read, so this works the answer out from the sale's secret, as the server does. */
export async function solveCaptcha(shop, sale, buyer, challenge) {
  const [{ secret }] = await shop.sql('SELECT secret FROM sales WHERE id = $1', [sale.id]);
  const [nonce, sealed] = challenge.id.split('.').slice(4);
  return captchaText(unsealSeed(sealed, new SaleKey(secret), buyer.id, nonce));
}
