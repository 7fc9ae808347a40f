-- They are written in a rush and read at leisure, and building jsonb costs ten times as much as checking json.
ALTER TABLE sightings ALTER entries TYPE json;
