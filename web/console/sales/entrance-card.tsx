import type { JSX } from 'preact';
import { ask } from '../api.js';
import { count } from '../format.js';
import { GET_STATUS, SET_ENTRANCE } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { Input, type Values } from '../parts/fields.js';
import { Badge, Card, Facts, Loaded } from '../parts/page.js';
import { useQuery } from '../use-query.js';

async function setEntrance({ percent, seconds }: Values): Promise<string> {
  await ask(SET_ENTRANCE, { percent: Number(percent), seconds: Number(seconds) });
  return `The entrance is set to ${percent}%.`;
}

export function EntranceCard(): JSX.Element {
  const status = useQuery(GET_STATUS, {}, 2000);
  return (
    <Card
      title="Entrance"
      actions={
        <ActionButton
          label="Set entrance"
          question="How many may come in?"
          act={setEntrance}
          refresh={status.reload}
        >
          <p>This holds for every sale, on every node. Payments and open connections carry on.</p>
          <Input label="Percent of visitors" name="percent" type="number" min={0} max={100} required />
          <Input
            label="Seconds to get there"
            name="seconds"
            type="number"
            min={0}
            max={3600}
            placeholder="0"
          />
        </ActionButton>
      }
    >
      <Loaded query={status}>
        {({ entrancePercent, overloaded, turnedAway }) => (
          <Facts
            facts={{
              'Visitors let in': `${Math.round(entrancePercent)}%`,
              'Load on the node that answered': <Badge code={overloaded ? 'OVERLOADED' : 'NORMAL'} />,
              'Requests that it turned away': count(turnedAway),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
