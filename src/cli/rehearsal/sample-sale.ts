import { type ApiOptions, request } from '../../client/api.js';
import type { Order } from '../../client/documents.js';
import type { PurchaseRequest } from '../../client/purchase-request.js';

/** Only the demo serves this path. */
export const SAMPLE_PICTURE_PATH = '/demo/comet-runner.svg';

const PRODUCT = {
  name: 'Comet Runner',
  description:
    'A light running shoe in a limited colourway, with a knitted upper and a springy foam sole. One run, and no restock.',
  imageUrl: SAMPLE_PICTURE_PATH,
};

const QUESTIONS = [
  { prompt: 'How many legs does a spider have?', answers: ['8', 'eight', '八'] },
  {
    prompt: 'Which of these is a fruit?',
    answers: ['Pear'],
    choices: ['Pear', 'Pebble', 'Pencil', 'Penguin'],
  },
  { prompt: 'What colour do blue and yellow paint make?', answers: ['green', '绿色'] },
];

export interface SampleSale {
  id: string;
  items: { id: string; label: string }[];
}

export interface SampleOptions {
  units: number;
  sizes: number;
  /** Fields that override the default `SaleInput`. They must include `startsAt` and `endsAt`. */
  settings: object;
}

/** Creates a quiz sale of running shoes through the admin API, with its units divided among the sizes. */
export async function createSampleSale(
  admin: ApiOptions,
  { units, sizes, settings }: SampleOptions,
): Promise<SampleSale> {
  const { product } = await request<{ product: { id: string } }>(
    admin,
    'mutation ($input: ProductInput!) { product: createProduct(input: $input, idempotencyKey: "comet-runner") { id } }',
    { input: PRODUCT },
  );
  const items = Array.from({ length: sizes }, (_, index) => ({
    productId: product.id,
    sku: `COMET-${40 + index}`,
    label: `EU ${40 + index}`,
    price: 12_900,
    stock: Math.floor(units / sizes) + (index < units % sizes ? 1 : 0),
  }));
  const { sale } = await request<{ sale: SampleSale }>(
    admin,
    'mutation ($input: SaleInput!) { sale: createSale(input: $input) { id items { id label } } }',
    {
      input: {
        title: 'Comet Runner drop',
        currency: 'USD',
        challenge: 'QUIZ',
        questions: QUESTIONS,
        items,
        ...settings,
      },
    },
  );
  return sale;
}

/** Pays for an order, as a shop's backend would report it. Resolves to the payment's outcome. */
export async function confirmSamplePayment(
  admin: ApiOptions,
  { id, total, currency }: Order,
): Promise<string> {
  const { payment } = await request<{ payment: { outcome: string } }>(
    admin,
    'mutation ($input: PaymentInput!) { payment: confirmPayment(input: $input) { outcome } }',
    { input: { orderId: id, reference: `sample-${id}`, amount: total, currency } },
  );
  return payment.outcome;
}

/** Buyers choose sizes round-robin, and know the quiz's answers. */
export const sampleWish = (sale: SampleSale, buyerIndex: number): PurchaseRequest => ({
  idempotencyKey: 'only-order',
  lines: [{ itemId: sale.items[buyerIndex % sale.items.length]?.id as string, quantity: 1 }],
  solve: ({ prompt }) => QUESTIONS.find((question) => question.prompt === prompt)?.answers[0] ?? '',
});
